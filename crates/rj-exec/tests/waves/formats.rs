//! Judges the numbers of the data formats by the names that LLVM gives them.

use rj_isa::{Generation, Target};
use rj_lane::texel::DataFormat;

use crate::machine::assemble;

#[test]
fn buffer_formats_have_llvms_numbers() {
    for (target, count) in
        [(Target::Gfx950, 93), (Target::Gfx1030, 77), (Target::Gfx1100, 63), (Target::Gfx1201, 63)]
    {
        let known =
            (0..128).filter_map(|code| Some((code, DataFormat::of_buffer(target.generation(), code)?)));
        let (mut numbered, mut named) = (String::new(), String::new());
        for (code, format) in known.filter(|&(_, format)| format != DataFormat::UNBOUND) {
            let name = format.to_string();
            let name = match name.rsplit_once('_').unwrap() {
                (data, number) if target.generation() == Generation::Gfx9 => {
                    format!("BUF_DATA_FORMAT_{data},BUF_NUM_FORMAT_{number}")
                }
                _ => format!("BUF_FMT_{name}"),
            };
            numbered += &format!("tbuffer_load_format_x v0, off, s[0:3], s0 format:{code}\n");
            named += &format!("tbuffer_load_format_x v0, off, s[0:3], s0 format:[{name}]\n");
        }
        assert_eq!(named.lines().count(), count, "{target}");
        let [numbered, named] =
            [numbered, named].map(|text| assemble(target, target.default_wave_size(), &text));
        assert_eq!(numbered, named, "{target}");
    }
}

#[test]
fn every_value_of_a_narrow_channel_survives_a_load_and_a_store() {
    for format in (1..=144).filter_map(|code| DataFormat::of_image(Generation::Gfx10, code)) {
        for bits in 0..1 << (8 * format.bytes()).min(12) {
            let texel = format.unpack(bits);
            // Not the bits themselves: two codes mean -1, and many a NaN.
            assert_eq!(format.unpack(format.pack(texel)), texel, "{format} {bits:#x}");
        }
    }
}
