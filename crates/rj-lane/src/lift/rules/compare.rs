//! Comparisons.

use super::Binary;
use crate::lift::table::Table;
use crate::typed::Num::*;

const TESTS: [(&str, Binary); 16] = [
    ("f", |a, _| a.ir.bits(Bool, 0)),
    ("{t,tru}", |a, _| a.ir.bits(Bool, 1)),
    ("eq", |a, b| a.eq(b)),
    ("{ne,neq}", |a, b| a.ne(b)),
    ("lt", |a, b| a.lt(b)),
    ("le", |a, b| a.le(b)),
    ("gt", |a, b| a.gt(b)),
    ("ge", |a, b| a.ge(b)),
    ("lg", |a, b| if a.ty.is_float() { a.lt(b) | a.gt(b) } else { a.ne(b) }),
    ("nlt", |a, b| !a.lt(b)),
    ("nle", |a, b| !a.le(b)),
    ("ngt", |a, b| !a.gt(b)),
    ("nge", |a, b| !a.ge(b)),
    ("nlg", |a, b| !(a.lt(b) | a.gt(b))),
    ("o", |a, b| a.ordered(b)),
    ("u", |a, b| !a.ordered(b)),
];

pub(super) fn rules(t: &mut Table) {
    for (name, test) in TESTS {
        let vector = format!("v_cmp{{,x}}_{name}_{{f16,f32,f64,i16,u16,i32,u32,i64,u64}}");
        let scalar = format!("s_cmp_{name}_{{f16,f32,i32,u32,u64}} s_cmpk_{name}_{{i32,u32}}");
        t.op(&format!("{vector} {scalar}"), move |[a, b]| test(a, b));
    }
    t.op("v_cmp{,x}_class_f16", |[a, classes]| a.has_class(classes));
    t.op("v_cmp{,x}_class_{f32,f64}", |[a, classes]| a.has_class(classes)).source(1, U32);
    t.op("s_bitcmp0_{b32,b64}", |[a, bit]| (a >> bit & 1).eq(0)).source(1, U32);
    t.op("s_bitcmp1_{b32,b64}", |[a, bit]| (a >> bit & 1).ne(0)).source(1, U32);
}
