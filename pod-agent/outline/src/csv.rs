//! Writes a table so that a spreadsheet shows what the page did, and runs none of it.

/// Spreadsheets take the wide forms of these signs for the signs too.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// Spreadsheets split at semicolons and tabs too, and what follows one must not begin a cell.
const NEED_QUOTES: [char; 6] = [',', ';', '\t', '"', '\n', '\r'];

/// Every row gets as many cells as the longest has.
pub fn write(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    let mut file = String::new();
    for row in rows {
        let cells = (0..columns).map(|column| field(row.get(column).map_or("", String::as_str)));
        file += &cells.collect::<Vec<_>>().join(",");
        file += "\r\n";
    }
    file
}

fn field(cell: &str) -> String {
    let text = if would_run(cell) {
        format!("'{cell}")
    } else {
        cell.to_owned()
    };
    if text.contains(NEED_QUOTES) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn would_run(cell: &str) -> bool {
    let cell = cell.trim();
    cell.starts_with(FORMULA_SIGNS) && cell != "-" && !is_signed_number(cell)
}

/// Such as `-5`, `+1,234.50`, `-$3` or `-2.5%`, which a spreadsheet reads as the number that it is.
fn is_signed_number(cell: &str) -> bool {
    let Some(amount) = cell.strip_prefix(['+', '-']) else {
        return false;
    };
    let digits = amount.trim_matches(['$', '€', '£', '¥', '%', ' ']);
    digits.contains(|character: char| character.is_ascii_digit())
        && (digits.chars()).all(|character| matches!(character, '0'..='9' | '.' | ','))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_run_becomes_text_and_numbers_stay_numbers() {
        for formula in [
            "=1+1",
            "+A1",
            "-2+3",
            "@SUM(A1)",
            " =1",
            "＝1",
            "+44 20 7946",
        ] {
            assert_eq!(field(formula), format!("'{formula}"));
        }
        for plain in ["-5", "+3.5%", "-$20", "-", "a=b", ""] {
            assert_eq!(field(plain), plain);
        }
        assert_eq!(field("a;=1+1"), "\"a;=1+1\"");
    }

    #[test]
    fn short_rows_are_filled_and_any_text_survives() {
        let rows = [vec!["a, \"b\"\nc".into(), "d".into()], vec!["e".into()]];
        assert_eq!(write(&rows), "\"a, \"\"b\"\"\nc\",d\r\ne,\r\n");
    }
}
