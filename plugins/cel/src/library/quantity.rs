//! Kubernetes' library of quantities, such as `500m` and `1.5Gi`.

use std::cmp::Ordering;

use cel::common::types::{CelBool, CelDouble, CelInt, CelString, Kind, Type};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use super::opaque::{Named, Opaque, compare_to, is_greater_than, is_less_than};

const NANO: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

type Quantity = Opaque<Amount>;

#[derive(Clone, Copy, Debug)]
struct Amount {
    /// The exact value, in Kubernetes' smallest unit. None beyond 10²⁹, where `approximate` stands in.
    nanos: Option<i128>,
    approximate: f64,
    /// Kubernetes goes by the spelling, and not by the value: `1000m` and `1.5Gi` are not integers there.
    is_spelled_whole: bool,
}

impl Named for Amount {
    const TYPE: &'static Type = &Type::simple_type(Kind::Opaque, "kubernetes.Quantity");
}

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn quantity: (CelString) -> Result<Quantity>)?;
    add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
    // Kubernetes documents a method, and has a function.
    add_overload!(env, fn sign: (Quantity) -> CelInt)?;
    add_member_overload!(env, fn sign: (Quantity) -> CelInt)?;
    add_member_overload!(env, fn is_integer: (Quantity) -> CelBool)?;
    add_member_overload!(env, fn as_integer: (Quantity) -> Result<CelInt>)?;
    add_member_overload!(env, fn as_approximate_float: (Quantity) -> CelDouble)?;
    add_member_overload!(env, fn plus: (Quantity, Quantity) -> Quantity, name = "add")?;
    add_member_overload!(env, fn plus_int: (Quantity, CelInt) -> Quantity, name = "add")?;
    add_member_overload!(env, fn minus: (Quantity, Quantity) -> Quantity, name = "sub")?;
    add_member_overload!(env, fn minus_int: (Quantity, CelInt) -> Quantity, name = "sub")?;
    add_member_overload!(env, fn is_less_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(env, fn is_greater_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(env, fn compare_to: (Quantity, Quantity) -> CelInt)
}

impl Amount {
    fn new(nanos: Option<i128>, otherwise: f64, is_spelled_whole: bool) -> Self {
        let approximate = nanos.map_or(otherwise, |nanos| match nanos % NANO {
            0 => (nanos / NANO) as f64,
            _ => nanos as f64 / NANO as f64,
        });
        Self { nanos, approximate, is_spelled_whole }
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return None;
        }
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0').collect();
        let amount = match BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            Some(index) => {
                (0..=index).for_each(|_| multiply_by_1024(&mut digits));
                let nanos = to_nanos(&digits, -(fraction.len() as i64)).unwrap_or(i128::MAX);
                let is_spelled_whole = fraction.is_empty() && whole.len() + 3 * (index + 1) <= 14;
                Self::new(Some(nanos.min(i128::from(i64::MAX) * NANO)), 0.0, is_spelled_whole)
            }
            None => {
                let exponent = i64::from(decimal_exponent(suffix)?) - fraction.len() as i64;
                let approximate = format!("{whole}{fraction}e{exponent}").parse().ok()?;
                Self::new(to_nanos(&digits, exponent), approximate, exponent >= 0 && digits.len() <= 18)
            }
        };
        Some(if text.starts_with('-') { amount.negated() } else { amount })
    }

    fn negated(self) -> Self {
        Self::new(self.nanos.and_then(i128::checked_neg), -self.approximate, self.is_spelled_whole)
    }

    fn plus(self, other: Self) -> Self {
        let nanos = self.nanos.zip(other.nanos).and_then(|(left, right)| left.checked_add(right));
        let is_spelled_whole = match (self.nanos, other.nanos) {
            (_, Some(0)) => self.is_spelled_whole,
            (Some(0), _) => other.is_spelled_whole,
            _ => self.is_spelled_whole && other.is_spelled_whole,
        };
        Self::new(nanos, self.approximate + other.approximate, is_spelled_whole)
    }

    fn integer(self) -> Option<i64> {
        (self.nanos.filter(|_| self.is_spelled_whole)? / NANO).try_into().ok()
    }
}

impl From<&CelInt> for Amount {
    fn from(integer: &CelInt) -> Self {
        Self::new(Some(i128::from(*integer.inner()) * NANO), 0.0, true)
    }
}

impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Amount {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match self.nanos.zip(other.nanos) {
            Some((left, right)) => Some(left.cmp(&right)),
            None => self.approximate.partial_cmp(&other.approximate),
        }
    }
}

fn decimal_exponent(suffix: &str) -> Option<i32> {
    match DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        Some(index) => Some(3 * index as i32 - 9),
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok(),
    }
}

fn multiply_by_1024(digits: &mut Vec<u8>) {
    digits.splice(0..0, [0; 4]);
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        carry += u32::from(*digit) * 1024;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
}

/// `digits` times ten to the `exponent`, rounded up to a whole number of nanos.
fn to_nanos(digits: &[u8], exponent: i64) -> Option<i128> {
    let shift = exponent + 9;
    let kept = (digits.len() as i64 + shift.min(0)).max(0) as usize;
    let (kept, cut) = digits.split_at(kept);
    let nanos = kept.iter().try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((*digit).into()))?;
    let scale = if nanos == 0 { 1 } else { 10_i128.checked_pow(shift.max(0).try_into().ok()?)? };
    nanos.checked_mul(scale)?.checked_add(cut.iter().any(|digit| *digit != 0).into())
}

fn quantity(text: &CelString<'_>) -> Result<Quantity, ExecutionError> {
    let bad = || format!("{:?} is not a quantity such as 500m or 1.5Gi", text.inner());
    Amount::parse(text.inner()).map(Opaque).ok_or_else(|| ExecutionError::function_error("quantity", bad()))
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    Amount::parse(text.inner()).is_some().into()
}

fn sign(quantity: &Quantity) -> CelInt {
    compare_to(quantity, &Opaque((&CelInt::from(0)).into()))
}

fn is_integer(quantity: &Quantity) -> CelBool {
    quantity.0.integer().is_some().into()
}

fn as_integer(quantity: &Quantity) -> Result<CelInt, ExecutionError> {
    let why = "the quantity is too large, or not written as a whole number; use asApproximateFloat()";
    quantity.0.integer().map(CelInt::from).ok_or_else(|| ExecutionError::function_error("asInteger", why))
}

fn as_approximate_float(quantity: &Quantity) -> CelDouble {
    quantity.0.approximate.into()
}

fn plus(left: &Quantity, right: &Quantity) -> Quantity {
    Opaque(left.0.plus(right.0))
}

fn plus_int(left: &Quantity, right: &CelInt) -> Quantity {
    plus(left, &Opaque(right.into()))
}

fn minus(left: &Quantity, right: &Quantity) -> Quantity {
    Opaque(left.0.plus(right.0.negated()))
}

fn minus_int(left: &Quantity, right: &CelInt) -> Quantity {
    minus(left, &Opaque(right.into()))
}
