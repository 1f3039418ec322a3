//! Reads arguments as models send them.
//!
//! Each value is read as the type that its argument is declared with, which is also what the schema is made from. A
//! value of another JSON type is taken if it can mean only one thing. Text is never changed, and an argument that
//! takes any JSON gets it as it came.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Error, Number, Value};

/// A float holds every number of up to this many digits exactly as it was written.
const EXACT_DIGITS: usize = 15;

pub(super) struct Lenient(pub Value);

impl Lenient {
    fn refusal(&self, expected: &str) -> Error {
        let given = match &self.0 {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            scalar => scalar.to_string(),
        };
        Error::custom(format!("expected {expected}, not {given:.80}"))
    }

    /// Reads `300` or `"300"`.
    fn number(&self) -> Option<Number> {
        match &self.0 {
            Value::Number(number) => Some(number.clone()),
            Value::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// Reads `300`, `300.0` or `"300"`. A fraction is refused, since rounding it would be a guess.
    fn whole_number<T: TryFrom<i128>>(&self, least: i128, most: i128) -> Result<T, Error> {
        let whole = self.number().and_then(|number| {
            let from_float = || {
                number
                    .as_f64()
                    .filter(|float| float.fract() == 0.0)
                    .map(|float| float as i128)
            };
            number.as_i128().or_else(from_float)
        });
        let whole = whole.ok_or_else(|| self.refusal("a whole number"))?;
        T::try_from(whole)
            .map_err(|_| self.refusal(&format!("a whole number from {least} to {most}")))
    }

    /// Some clients send a list or an object as a string of JSON.
    fn unquoted(self) -> Self {
        match self.0.as_str().and_then(json_in) {
            Some(inner @ (Value::Array(_) | Value::Object(_))) => Self(inner),
            _ => self,
        }
    }
}

/// The limit on a request's values does not see those inside a string, so it applies again here.
pub(super) fn json_in<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    crate::extract::check_values(text.as_bytes()).ok()?;
    serde_json::from_str(text).ok()
}

/// A number's digits, unless some may have been lost when it was read as a float.
fn digits(number: &Number) -> Option<String> {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
        return Some(number.to_string());
    };
    let text = float.to_string();
    (text.chars().filter(char::is_ascii_digit).count() <= EXACT_DIGITS).then_some(text)
}

/// What is left of a choice's name without its case and separators, so that `Left-Click` is `left_click`.
fn letters(name: &str) -> String {
    name.replace(['_', '-', ' '], "").to_ascii_lowercase()
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty,)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.whole_number(<$type>::MIN.into(), <$type>::MAX.into())?)
        }
    )+};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_any(visitor)
    }

    forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple_struct map identifier ignored_any }

    whole_numbers! {
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.number().and_then(|number| number.as_f64()) {
            Some(number) => visitor.visit_f64(number),
            None => Err(self.refusal("a number")),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0 {
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::String(text) if text.trim().eq_ignore_ascii_case("true") => {
                visitor.visit_bool(true)
            }
            Value::String(text) if text.trim().eq_ignore_ascii_case("false") => {
                visitor.visit_bool(false)
            }
            _ => Err(self.refusal("true or false")),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(text) => visitor.visit_string(text),
            Value::Bool(flag) => visitor.visit_string(flag.to_string()),
            Value::Number(number) => match digits(&number) {
                Some(text) => visitor.visit_string(text),
                None => Err(Error::custom(
                    "this number has too many digits to be read exactly; put it in quotes",
                )),
            },
            Value::Null | Value::Array(_) | Value::Object(_) => Err(self.refusal("text")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// A single value is a list of one. It is never split, since text may hold any separator.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.0 {
            Value::Array(items) => items,
            Value::String(text) => json_in(&text).unwrap_or_else(|| vec![Value::String(text)]),
            single => vec![single],
        };
        SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let list = self.unquoted();
        match &list.0 {
            Value::Array(items) if items.len() == length => list.deserialize_seq(visitor),
            Value::Array(items) => Err(Error::custom(format!(
                "expected {length} values, not {}",
                items.len()
            ))),
            _ => Err(list.refusal(&format!("a list of {length} values"))),
        }
    }

    /// Models send `null` for a field that they mean to leave out, and strict mode leaves them no other way.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.unquoted().0 {
            Value::Object(object) => {
                let given = object.into_iter().filter(|(_, value)| !value.is_null());
                MapDeserializer::new(given.map(|(name, value)| (name, Self(value))))
                    .deserialize_any(visitor)
            }
            // Only a point has one order. Four numbers for a region could end in a size or in a corner.
            point @ Value::Array(_) if fields == ["x", "y"] => {
                Self(point).deserialize_tuple(2, visitor)
            }
            other => {
                Err(Self(other)
                    .refusal(&format!("an object with the fields {}", fields.join(", "))))
            }
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let given = self.0.as_str().map(letters);
        match choices.iter().find(|choice| Some(letters(choice)) == given) {
            Some(choice) => visitor.visit_enum((*choice).into_deserializer()),
            None => Err(self.refusal(&format!("one of {}", choices.join(", ")))),
        }
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
