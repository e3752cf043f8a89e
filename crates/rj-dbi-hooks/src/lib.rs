//! The library for `HSA_TOOLS_LIB` that runs the bundled tools. A library for other tools looks the same.

rj_hooks::tools_library!(rj_dbi::Instrumenter::from_environment);
