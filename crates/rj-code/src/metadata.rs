//! The MessagePack note that describes kernels and their arguments to a runtime.

use rmpv::Value;

use crate::{Error, Result};

const KERNELS: &str = "amdhsa.kernels";
/// Real metadata nests five deep, and the decoder counts two for each level.
const MAX_DEPTH: usize = 64;
/// Real metadata has four at its top, and each is compared with all before it.
const MAX_KEYS: usize = 256;

#[derive(Clone, Debug)]
pub struct Metadata {
    /// The whole document, unknown keys included.
    pub document: Value,
    pub kernels: Vec<KernelMetadata>,
}

#[derive(Clone, Debug)]
pub struct KernelMetadata {
    /// The descriptor's symbol, which ends in `.kd`.
    pub symbol: String,
    pub arguments: Vec<Argument>,
    pub kernarg_size: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub max_workgroup_size: Option<u32>,
    pub required_workgroup_size: Option<[u32; 3]>,
    /// In workgroups, if the code was compiled for one size.
    pub cluster_size: Option<[u32; 3]>,
    pub sgpr_count: Option<u32>,
    pub vgpr_count: Option<u32>,
    pub agpr_count: Option<u32>,
    pub sgpr_spill_count: Option<u32>,
    pub vgpr_spill_count: Option<u32>,
    /// `init` or `fini`, for the kernels that run constructors and destructors.
    pub kind: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<String>,
    pub type_name: Option<String>,
    /// `by_value`, `global_buffer`, `hidden_block_count_x` and so on.
    pub kind: String,
    pub offset: u32,
    pub size: u32,
    /// For `dynamic_shared_pointer`.
    pub pointee_alignment: Option<u32>,
}

impl Argument {
    /// Whether the runtime supplies it, rather than the caller.
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }
}

impl Metadata {
    /// A linker leaves one note for each input, and their kernels are merged.
    pub(crate) fn from_notes(notes: &[&[u8]]) -> Result<Option<Self>> {
        let mut entries: Vec<(Value, Value)> = Vec::new();
        for mut note in notes.iter().copied() {
            let document = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH)
                .map_err(|error| Error::Metadata(error.to_string()))?;
            let Value::Map(more) = document else { return Err(Error::Metadata("it is not a map".into())) };
            for (key, value) in more {
                match (entries.iter_mut().find(|(known, _)| *known == key), value) {
                    (Some((_, Value::Array(known))), Value::Array(more))
                        if key.as_str() != Some("amdhsa.version") =>
                    {
                        known.extend(more);
                    }
                    (Some(_), _) => {}
                    (None, value) => entries.push((key, value)),
                }
                if entries.len() > MAX_KEYS {
                    return Err(Error::Metadata(format!("it has more than {MAX_KEYS} keys")));
                }
            }
        }
        let document = Value::Map(entries);
        let kernels = list(&document, KERNELS).iter().map(KernelMetadata::read).collect::<Result<_>>()?;
        Ok((!notes.is_empty()).then_some(Self { document, kernels }))
    }

    /// The entry for the kernel with this [`Kernel::name`](crate::Kernel::name).
    pub fn kernel(&self, name: &str) -> Option<&KernelMetadata> {
        self.kernels.iter().find(|kernel| kernel.symbol.strip_suffix(".kd") == Some(name))
    }
}

impl KernelMetadata {
    fn read(map: &Value) -> Result<Self> {
        let sides = |key| list(map, key).iter().map(as_u32).collect::<Option<Vec<_>>>()?.try_into().ok();
        Ok(Self {
            symbol: required(text, map, ".symbol")?,
            arguments: list(map, ".args").iter().map(Argument::read).collect::<Result<_>>()?,
            kernarg_size: required(number, map, ".kernarg_segment_size")?,
            group_segment_size: number(map, ".group_segment_fixed_size").unwrap_or(0),
            private_segment_size: number(map, ".private_segment_fixed_size").unwrap_or(0),
            max_workgroup_size: number(map, ".max_flat_workgroup_size"),
            required_workgroup_size: sides(".reqd_workgroup_size"),
            cluster_size: sides(".cluster_dims"),
            sgpr_count: number(map, ".sgpr_count"),
            vgpr_count: number(map, ".vgpr_count"),
            agpr_count: number(map, ".agpr_count"),
            sgpr_spill_count: number(map, ".sgpr_spill_count"),
            vgpr_spill_count: number(map, ".vgpr_spill_count"),
            kind: text(map, ".kind"),
        })
    }
}

impl Argument {
    fn read(map: &Value) -> Result<Self> {
        Ok(Self {
            name: text(map, ".name"),
            type_name: text(map, ".type_name"),
            kind: required(text, map, ".value_kind")?,
            offset: required(number, map, ".offset")?,
            size: required(number, map, ".size")?,
            pointee_alignment: number(map, ".pointee_align"),
        })
    }
}

fn as_u32(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn number(map: &Value, key: &str) -> Option<u32> {
    as_u32(&map[key])
}

fn text(map: &Value, key: &str) -> Option<String> {
    map[key].as_str().map(str::to_owned)
}

fn list<'a>(map: &'a Value, key: &str) -> &'a [Value] {
    map[key].as_array().map_or(&[], Vec::as_slice)
}

fn required<T>(read: fn(&Value, &str) -> Option<T>, map: &Value, key: &str) -> Result<T> {
    read(map, key).ok_or_else(|| Error::Metadata(format!("`{key}` is missing or has the wrong type")))
}
