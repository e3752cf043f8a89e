//! Turns a config into the workers and the engine that it asks for.

use rj_config::{Config, Engine};
use rj_exec::{Jit, Options, VectorUnit};

use crate::Pool;

impl Pool {
    pub fn for_config(config: &Config) -> Self {
        Self::with_options(config.threads, Options { jit: jit(config.engine), ..Options::default() })
    }
}

fn jit(engine: Option<Engine>) -> Option<Jit> {
    match engine {
        Some(Engine::Interpreter) => None,
        None | Some(Engine::Jit) => Jit::proven(),
        Some(Engine::JitAvx2) => Jit::new(VectorUnit::Avx2),
        Some(Engine::JitAvx512) => Jit::new(VectorUnit::Avx512),
    }
}

/// Says why this host cannot run an engine, for which a pool would use the interpreter.
pub fn check_engine(engine: Option<Engine>) -> Result<(), String> {
    match engine.filter(|&named| named != Engine::Interpreter && jit(engine).is_none()) {
        None => Ok(()),
        Some(engine) => Err(format!(
            "the engine {} needs an x86-64 processor with {}\n  help: leave the engine out, or use `interpreter`",
            engine.name(),
            if engine == Engine::JitAvx512 { "AVX-512" } else { "AVX2" }
        )),
    }
}
