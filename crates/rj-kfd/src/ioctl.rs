//! Routes each request to its handler.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::abi::{self, KFD_REQUESTS, KFD_VENDOR_REQUESTS};
use crate::caller::Caller;
use crate::code_objects;
use crate::machine::Command;
use crate::{Errno, Kfd, Node, Result, chips};

/// The interface that we implement. Event ages came with 1.14.
const VERSION: abi::Version = abi::Version { major: 1, minor: 17 };
/// Tells the runtime not to attempt a GPU core dump, which needs the debugger's interface.
const HAS_CORE_DUMPS: u32 = 1 << 31;

/// One call of `ioctl`.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    caller: Caller,
    code: u32,
    pub argument: u64,
}

impl Request {
    pub fn number(self) -> u8 {
        self.code as u8
    }

    /// Runs `handler` on a copy of the argument. Structures have grown over the years, so only the bytes
    /// that both sides know are copied.
    pub fn serve<T: FromBytes + IntoBytes + Immutable>(
        self,
        handler: impl FnOnce(&mut T) -> Result<()>,
    ) -> Result<()> {
        let len = size_of::<T>().min((self.code >> 16 & 0x3fff) as usize);
        let mut argument = T::new_zeroed();
        if self.code >> 30 & 1 != 0 {
            self.caller.read_into(self.argument, &mut argument.as_mut_bytes()[..len])?;
        }
        let result = handler(&mut argument);
        if self.code >> 31 != 0 {
            self.caller.write(self.argument, &argument.as_bytes()[..len])?;
        }
        result
    }
}

impl Kfd {
    /// Whether `request` is of a kind that one of our nodes might answer.
    pub fn might_answer(request: u32) -> bool {
        matches!((request >> 8) as u8, b'K' | b'd')
    }

    /// Whether `request` sleeps until something happens.
    pub fn blocks(request: u32) -> bool {
        request as u16 == u16::from_be_bytes([b'K', 0x0c])
    }

    pub fn ioctl(&self, node: Node, request: u32, argument: u64) -> Result<()> {
        let call = Request { caller: self.caller, code: request, argument };
        match (node, (request >> 8) as u8) {
            (Node::Kfd, b'K') => self.kfd_ioctl(call),
            (Node::Render(card), b'd') if card < self.cards.len() => self.drm_ioctl(card, call),
            _ => Err(Errno::NOTTY),
        }
    }

    fn kfd_ioctl(&self, call: Request) -> Result<()> {
        let number = usize::from(call.number());
        let name =
            KFD_REQUESTS.get(number.wrapping_sub(1)).or(KFD_VENDOR_REQUESTS.get(number.wrapping_sub(0x80)));
        let events = &self.listener.events;
        let known_gpu = |gpu_id| self.card(gpu_id).map(drop);
        match name.copied().unwrap_or_default() {
            "GET_VERSION" => self.caller.write(call.argument, &VERSION),
            "GET_CLOCK_COUNTERS" => call.serve(|args| self.clock_counters(args)),
            "GET_PROCESS_APERTURES_NEW" => call.serve(|args| self.apertures(args)),
            "GET_TILE_CONFIG" => call.serve(|args: &mut abi::TileConfig| {
                args.gb_addr_config = chips::address_config(self.card(args.gpu_id)?.target);
                (args.counts, args.banks, args.ranks) = ([0; 2], 0, 0);
                Ok(())
            }),
            "ACQUIRE_VM" => call.serve(|args: &mut abi::AcquireVm| known_gpu(args.gpu_id)),
            // All memory is coherent, traps are reported without the handler, and scratch is the interpreter's.
            "SET_MEMORY_POLICY" | "SET_TRAP_HANDLER" => {
                call.serve(|args: &mut abi::GpuSetting| known_gpu(args.gpu_id))
            }
            "SET_SCRATCH_BACKING_VA" => call.serve(|args: &mut abi::PerGpu| known_gpu(args.gpu_id)),
            "RUNTIME_ENABLE" => call.serve(|args: &mut abi::RuntimeEnable| {
                args.capabilities = HAS_CORE_DUMPS;
                code_objects::renaming().map_or(Ok(()), |renaming| self.command(renaming))?;
                self.command(Command::SetCodeList(if args.mode & 1 == 1 { args.r_debug } else { 0 }))
            }),

            "CREATE_QUEUE" => call.serve(|args| self.create_queue(args)),
            "DESTROY_QUEUE" => call.serve(|args: &mut abi::Id| self.destroy_queue(args.id)),
            "UPDATE_QUEUE" => call.serve(|args| self.update_queue(args)),
            // Which compute units run a wave cannot be told from its results.
            "SET_CU_MASK" => call.serve(|args: &mut abi::Id| self.ring_of(args.id).map(drop)),
            "ALLOC_QUEUE_GWS" => call.serve(|args: &mut abi::Gws| {
                args.first = 0;
                self.ring_of(args.queue_id).map(drop)
            }),

            "CREATE_EVENT" => call.serve(|args| self.create_event(args)),
            "DESTROY_EVENT" => call.serve(|args: &mut abi::Id| events.destroy(args.id)),
            "SET_EVENT" => call.serve(|args: &mut abi::Id| self.set_event(args.id)),
            "RESET_EVENT" => call.serve(|args: &mut abi::Id| events.reset(args.id)),
            "WAIT_EVENTS" => call.serve(|args| self.wait_events(args)),

            "ALLOC_MEMORY_OF_GPU" => call.serve(|args| self.allocate(args)),
            "FREE_MEMORY_OF_GPU" => call.serve(|args: &mut abi::Handle| self.free(args.handle)),
            "MAP_MEMORY_TO_GPU" => call.serve(|args| self.set_mapped(args, true)),
            "UNMAP_MEMORY_FROM_GPU" => call.serve(|args| self.set_mapped(args, false)),
            "AVAILABLE_MEMORY" => call.serve(|args: &mut abi::PerGpu| {
                args.value = self.free_vram(self.card_index(args.gpu_id)?)?;
                Ok(())
            }),
            "EXPORT_DMABUF" => call.serve(|args| self.export_dmabuf(args)),
            "IMPORT_DMABUF" => call.serve(|args| self.import_dmabuf(args)),
            "GET_DMABUF_INFO" => call.serve(|args| self.dmabuf_info(args)),
            "SVM" => call.serve(|args| self.svm(args, call.argument)),
            "SET_XNACK_MODE" => call.serve(|args| self.xnack_mode(args)),

            "" => Err(self.refuse(format!("request {number:#04x} of /dev/kfd"), Errno::NOTTY)),
            name => Err(self.refuse(format!("AMDKFD_IOC_{name}"), Errno::NOTTY)),
        }
    }
}
