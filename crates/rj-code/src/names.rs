//! Symbols as people write them.

use cpp_demangle::{DemangleOptions, Symbol};

fn demangle_with(name: &str, options: DemangleOptions) -> Option<String> {
    // The demangler also takes bare type codes, and would turn a kernel called `f` into `float`.
    Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle_with_options(&options).ok()
}

/// A C++ name as it was written, or any other name unchanged.
pub fn demangle(name: &str) -> String {
    demangle_with(name, DemangleOptions::new()).unwrap_or_else(|| name.to_owned())
}

/// As [`demangle`], without the parameters and the result type.
pub fn short_name(name: &str) -> String {
    demangle_with(name, DemangleOptions::new().no_params().no_return_type())
        .unwrap_or_else(|| name.to_owned())
}

/// Whether `wanted` names `symbol`: mangled, demangled, or demangled without its parameters.
pub fn is_called(symbol: &str, wanted: &str) -> bool {
    symbol == wanted || demangle(symbol) == wanted || short_name(symbol) == wanted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_answers_to_each_form_of_its_name() {
        for wanted in ["_ZN2ns4fillIfEEvPT_", "void ns::fill<float>(float*)", "ns::fill<float>"] {
            assert!(is_called("_ZN2ns4fillIfEEvPT_", wanted), "{wanted}");
        }
        assert!(!is_called("_ZN2ns4fillIfEEvPT_", "ns::fil"));
        assert_eq!(demangle("f"), "f");
    }
}
