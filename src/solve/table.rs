//! A count, a sum, an average or an extreme over a table. The model picks the column, and the program counts.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::figures::{self, Decimal};
use super::talk::{any_text, member, object, one_of};
use super::{Solution, Solver};
use crate::gate::Failure;
use crate::{code, text, tools};

const EXTENSIONS: [&str; 4] = [".csv", ".tsv", ".json", ".jsonl"];
const OPERATIONS: [&str; 8] =
    ["count", "sum", "average", "highest", "lowest", "most common", "distinct", "rows"];
const MAX_LISTED_FILES: usize = 15;
const MAX_COLUMNS: usize = 40;
/// A column with no more values than this has them all shown.
const MAX_LISTED_VALUES: usize = 8;
const MAX_GROUPS: usize = 30;
const BY_GROUP: &str = " in all; by ";
const PERIODS: &str = "A month is a value such as 2024-03, with no sign";
const AVERAGE_PLACES: u32 = 4;

type Row = Vec<String>;

struct Table {
    columns: Vec<String>,
    rows: Vec<Row>,
}

/// What the request says of a condition that the model has set. It makes some up, such as the answer to "which".
enum Ground {
    Given,
    /// The value may be a translation or a guess, so the figure is given for each value instead.
    OneOfFew,
    /// A guess among many values would hardly be one that the table has.
    Translated,
    None,
}

pub fn is_table(path: &str) -> bool {
    EXTENSIONS.iter().any(|ending| path.to_lowercase().ends_with(ending))
}

impl Solver<'_> {
    pub fn compute(&mut self) -> Result<Solution, Failure> {
        let Some(path) = self.choose_table()? else { return self.explain() };
        let source = self.read(&path).ok_or(format!("{path} cannot be read as text"))?;
        let not_found =
            |cause: &str| Solution::failed(format!("I could not find out, since in {path} {cause}"));
        let table = match tools::data::records(&source) {
            Ok(records) => Table::new(&records),
            Err(_) if path.ends_with(".json") => return self.explain(),
            Err(cause) => return Ok(not_found(&cause)),
        };
        // A model forgets one of two conditions, so one whose value the request names cannot be left out.
        let named = table.columns_with_a_value_in(&self.request);
        let key =
            |column: &String| if named.contains(&column) { column.clone() } else { format!("{column}?") };
        let filters: Vec<String> = table.columns.iter().map(key).collect();
        let filters: Vec<(&str, Value)> = filters.iter().map(|name| (name.as_str(), any_text())).collect();
        let schema = object(&[
            ("compute", one_of(&OPERATIONS)),
            ("of", one_of(&table.columns)),
            ("where", object(&filters)),
            ("for each?", one_of(&table.columns)),
        ]);
        // A real operation in the example would be copied.
        let example = json!({"compute": "OPERATION", "of": "COLUMN", "where": {"COLUMN": "VALUE"}});
        let mut question = format!(
            "{path} has these columns:\n{}\nReply as {example}. The operation is one of: {}. A value may start with >, < \
             or !=. Use only the conditions of: {}",
            table.described(&self.request),
            OPERATIONS.join(", "),
            self.brief_request()
        );
        let mut fault = String::new();
        for _ in 0..2 {
            match table.answer(&self.choose(&question, &schema)?, &self.request) {
                // Of a figure for each group, the model's sentence would give the last, whichever was asked for.
                Ok((what, result)) if result.contains(BY_GROUP) => {
                    let source = format!("{what} in {path}");
                    return Ok(Solution::answered(&format!("{source}: {result}"), &source));
                }
                Ok((what, result)) => return self.word_result(&format!("{what} in {path}"), &result),
                Err(cause) => (question, fault) = (format!("{cause}. Try again."), cause),
            }
        }
        Ok(not_found(&fault))
    }

    /// Whether the request names a table, or names no file and is most like one.
    pub fn is_about_a_table(&self) -> bool {
        let named = self.named_files();
        let has_rows = |path: &str| tools::data::records(&self.read(path).unwrap_or_default()).is_ok();
        let is_best =
            |hit: &code::Hit| is_table(&hit.path) && (!hit.path.ends_with(".json") || has_rows(&hit.path));
        self.task.attachments.is_empty()
            && (named.iter().any(|path| is_table(path))
                || named.is_empty() && tools::search::find(self.gate, &self.request, 1).iter().any(is_best))
    }

    fn choose_table(&mut self) -> Result<Option<String>, Failure> {
        let mut tables: Vec<String> = self.named_files().into_iter().filter(|path| is_table(path)).collect();
        if tables.is_empty() {
            let asked = code::words(&self.request);
            let best = tools::search::find(self.gate, &self.request, 1).pop().map(|hit| hit.path);
            tables = self.files.iter().filter(|path| is_table(path)).cloned().collect();
            tables.sort_by_cached_key(|path| {
                let in_common = code::words(path).iter().filter(|word| asked.contains(word)).count();
                usize::MAX - 2 * in_common - usize::from(best.as_ref() == Some(path))
            });
            tables.truncate(MAX_LISTED_FILES);
        }
        if tables.len() > 1 {
            let question = format!("Which file holds that: {}?", tables.join(", "));
            let chosen = self.pick(&question, "file", &tables)?;
            tables.retain(|path| *path == chosen);
        }
        Ok(tables.pop())
    }
}

impl Table {
    fn values(&self, column: usize) -> Vec<&str> {
        distinct(self.rows.iter().map(|row| row[column].as_str()))
    }

    fn new(records: &[Value]) -> Self {
        let mut columns: Vec<String> = Vec::new();
        for name in records.iter().filter_map(Value::as_object).flat_map(|record| record.keys()) {
            if columns.len() < MAX_COLUMNS && !columns.contains(name) {
                columns.push(name.clone());
            }
        }
        let rows =
            records.iter().map(|record| columns.iter().map(|name| member(record, name)).collect()).collect();
        Self { columns, rows }.with_product()
    }

    /// Where the only amounts are a whole number and one other, such as a quantity and a price, a total is often
    /// that of their product.
    fn with_product(mut self) -> Self {
        let amounts: Vec<usize> = (0..self.columns.len()).filter(|at| self.holds_amounts(*at)).collect();
        let is_whole = |at: usize| self.rows.iter().all(|row| row[at].parse::<u32>().is_ok());
        let (times, each) = match amounts[..] {
            [first, second] if is_whole(first) => (first, second),
            [first, second] if is_whole(second) => (second, first),
            _ => return self,
        };
        let Ok(mark) = self.decimal_mark(each) else { return self };
        self.columns.push(format!("{}*{}", self.columns[times], self.columns[each]));
        for row in &mut self.rows {
            let product =
                Decimal::read(&row[each], mark).and_then(|each| each.0.checked_mul(row[times].parse().ok()?));
            row.push(product.map(|product| Decimal(product).to_string()).unwrap_or_default());
        }
        self
    }

    /// Numbers, but not those that only tell the rows apart.
    fn holds_amounts(&self, column: usize) -> bool {
        let values = self.values(column);
        let is_a_key = column == 0 && values.len() == self.rows.len();
        let are_numbers = |mark: char| values.iter().all(|value| Decimal::read(value, mark).is_some());
        !is_a_key && !values.is_empty() && self.decimal_mark(column).is_ok_and(are_numbers)
    }

    /// Each column with a few of its values, first those that the request names.
    fn described(&self, request: &str) -> String {
        let (folded, mut lines) = (text::fold(request), Vec::new());
        // A short code such as `IN` or `OR` would otherwise match a word of the sentence.
        let is_alike = |value: &str| value.len() > 3 && code::has_word(&folded, &text::fold(value));
        for (index, name) in self.columns.iter().enumerate() {
            let values = self.values(index);
            let is_open_ended = values.len() > MAX_GROUPS;
            let is_meant = |value: &&str| code::has_word(request, value) || !is_open_ended && is_alike(value);
            let mut shown: Vec<&str> = values.iter().copied().filter(is_meant).take(2).collect();
            if shown.is_empty() {
                let count = if values.len() <= MAX_LISTED_VALUES { values.len() } else { 1 };
                shown = values[..count].to_vec();
            }
            let more = if shown.len() < values.len() { ", …" } else { "" };
            lines.push(format!("{name}: {}{more}", text::shorten(&shown.join(", "), 120)));
        }
        lines.join("\n")
    }

    /// Only words count, and only those that no other column holds.
    fn columns_with_a_value_in(&self, request: &str) -> Vec<&String> {
        let is_named = |value: &&str| {
            value.len() > 3 && value.contains(char::is_alphabetic) && code::has_word(request, value)
        };
        let named_in = |at: usize| self.values(at).into_iter().filter(is_named).collect();
        let named: Vec<Vec<&str>> = (0..self.columns.len()).map(named_in).collect();
        let holders = |value: &str| named.iter().flatten().filter(|other| other.contains(value)).count();
        let has_its_own = |at: &usize| matches!(named[*at][..], [value] if holders(value) == 1);
        (0..self.columns.len()).filter(has_its_own).map(|at| &self.columns[at]).collect()
    }

    fn column(&self, name: &str) -> Result<usize, String> {
        let at = self.columns.iter().position(|column| text::fold(column) == text::fold(name));
        at.ok_or(format!("there is no column {name:?}"))
    }

    /// What was computed, and its result.
    fn answer(&self, query: &Value, request: &str) -> Result<(String, String), String> {
        let (mut rows, mut conditions): (Vec<&Row>, Vec<String>) = (self.rows.iter().collect(), Vec::new());
        let mut by = self.column(&member(query, "for each")).ok();
        for name in query["where"].as_object().into_iter().flat_map(|filters| filters.keys()) {
            let (column, wanted) = (self.column(name)?, member(&query["where"], name));
            // Such as "max" for a column of amounts.
            let is_an_operation = wanted.chars().all(char::is_alphabetic)
                && self.holds_amounts(column)
                && !request.contains(&wanted);
            match self.ground_for(column, &wanted, request) {
                _ if wanted.is_empty() || is_an_operation => {}
                Ground::Given => conditions.push(self.filter(&mut rows, column, &wanted)?),
                Ground::OneOfFew if by.is_none_or(|by| by == column) => by = Some(column),
                Ground::OneOfFew | Ground::Translated => {
                    conditions.push(self.filter(&mut rows, column, &wanted)?)
                }
                Ground::None => return Err(format!("the request has no limit {name} {wanted}. {PERIODS}")),
            }
        }
        let operation = member(query, "compute");
        let (of, mut what) = match operation.as_str() {
            "count" => (0, "count of rows".into()),
            "rows" => (0, "the rows".into()),
            _ => {
                let of = self.column(&member(query, "of"))?;
                (of, format!("{operation} of {}", self.columns[of]))
            }
        };
        if !conditions.is_empty() {
            what += &format!(" where {}", conditions.join(" and "));
        }
        let mut result = self.figure(&operation, of, &rows)?;
        // "How many" may mean rows or units.
        if operation == "count"
            && let Ok(at) = self.column(&member(query, "of"))
            && self.holds_amounts(at)
            && query["where"].get(&self.columns[at]).is_none()
        {
            let sum = self.figure("sum", at, &rows).unwrap_or("0".into());
            result += &format!(" rows, whose {} adds up to {sum}", self.columns[at]);
        }
        if let Some(by) = by
            && let Some(groups) = self.grouped(&operation, of, &rows, by)
        {
            result += &format!("{BY_GROUP}{}, the largest first:{groups}", self.columns[by]);
        }
        Ok((what, result))
    }

    /// The figure for each value of the column `by`, the largest first.
    fn grouped(&self, operation: &str, of: usize, rows: &[&Row], by: usize) -> Option<String> {
        let figure_for = |group: &str| {
            let members: Vec<&Row> = rows.iter().copied().filter(|row| row[by] == group).collect();
            self.figure(operation, of, &members).unwrap_or_else(|cause| cause)
        };
        let groups = Some(distinct(rows.iter().map(|row| row[by].as_str())))
            .filter(|groups| groups.len() <= MAX_GROUPS)?;
        let mut figures: Vec<(&str, String)> =
            groups.into_iter().map(|group| (group, figure_for(group))).collect();
        figures.sort_by_key(|(_, figure)| {
            Reverse(figure.split([' ', ',']).next().and_then(|size| Decimal::read(size, '.')))
        });
        Some(figures.iter().map(|(group, figure)| format!("\n{group}: {figure}")).collect())
    }

    fn ground_for(&self, column: usize, wanted: &str, request: &str) -> Ground {
        let value = wanted.trim_start_matches(['<', '>', '=', '!', ' ']).trim_matches(['\'', '"']);
        let is_figure = value.starts_with(char::is_numeric);
        let (said, folded) = (text::fold(request), text::fold(value));
        let values = self.values(column);
        let is_anothers = !values.contains(&value) && self.rows.iter().flatten().any(|cell| cell == value);
        // A longer word may be inflected.
        let is_said =
            code::has_word(&said, &folded) || !is_figure && folded.len() > 3 && said.contains(&folded);
        if is_said || is_figure && figures::unseen(value, request).is_none() {
            Ground::Given
        } else if is_figure && wanted.starts_with(['<', '>']) {
            Ground::None
        } else if values.len() <= MAX_LISTED_VALUES && value == wanted && !is_anothers {
            Ground::OneOfFew
        } else {
            Ground::Translated
        }
    }

    /// Keeps the rows that meet the condition, and says it in words.
    fn filter(&self, rows: &mut Vec<&Row>, column: usize, wanted: &str) -> Result<String, String> {
        let (name, value) = (&self.columns[column], wanted.trim_start_matches(['<', '>', '=', '!', ' ']));
        let (sign, value) = (wanted[..wanted.len() - value.len()].trim(), value.trim_matches(['\'', '"']));
        if sign.contains(['<', '>']) {
            let limit = Decimal::read(value, '.');
            let mark = if limit.is_some() { self.decimal_mark(column)? } else { '.' };
            // As text, only dates that start with the year are in order.
            let is_date = |cell: &str| cell.get(..4).is_some_and(|year| year.parse::<u16>().is_ok());
            let are_dates =
                is_date(value) && rows.iter().all(|row| row[column].is_empty() || is_date(&row[column]));
            if limit.is_none() && !are_dates {
                return Err(format!("{name} cannot be compared with {value:?}"));
            }
            let order = |cell: &str| match limit {
                Some(limit) => Some(Decimal::read(cell, mark)?.cmp(&limit)),
                None => (!cell.is_empty()).then(|| cell.replace('/', "-").cmp(&value.replace('/', "-"))),
            };
            let signs = |order: std::cmp::Ordering| ['<', '=', '>'][(order as i8 + 1) as usize];
            rows.retain(|row| order(&row[column]).is_some_and(|order| sign.contains(signs(order))));
            return Ok(format!("{name} {sign} {value}"));
        }
        let folded = text::fold(value);
        let holds_it = |at: &usize| self.rows.iter().any(|row| text::fold(&row[*at]) == folded);
        let is_whole = holds_it(&column);
        let matches = |row: &Row| {
            let cell = text::fold(&row[column]);
            if is_whole { cell == folded } else { code::has_word(&cell, &folded) }
        };
        if !self.rows.iter().any(matches) {
            // The model has the value right more often than its column.
            let own = (0..self.columns.len()).filter(|at| !self.columns[*at].contains('*'));
            if let [other] = own.filter(holds_it).collect::<Vec<_>>()[..] {
                return self.filter(rows, other, wanted);
            }
            let values = text::shorten(&self.values(column).join(", "), 200).into_owned();
            return Err(format!("no row has {name} {value:?}; its values are {values}"));
        }
        let is_negated = sign.contains('!');
        rows.retain(|row| matches(row) != is_negated);
        let verbs = if is_whole { ["is", "is not"] } else { ["holds", "lacks"] };
        Ok(format!("{name} {} {value}", verbs[usize::from(is_negated)]))
    }

    /// The mark with which every filled cell of the column is a number.
    fn decimal_mark(&self, column: usize) -> Result<char, String> {
        let has_a_digit = |cell: &&str| cell.contains(|letter: char| letter.is_ascii_digit());
        let cells = || self.rows.iter().map(|row| row[column].as_str()).filter(has_a_digit);
        let misread = |mark: char| cells().find(|cell| Decimal::read(cell, mark).is_none());
        let name = &self.columns[column];
        match (misread('.'), misread(',')) {
            (None, None) => match cells().find(|cell| cell.contains(',')) {
                Some(cell) => Err(format!("the comma in {name}'s {cell:?} may mark decimals or thousands")),
                None => Ok('.'),
            },
            (None, Some(_)) => Ok('.'),
            (Some(_), None) => Ok(','),
            (Some(cell), Some(_)) => Err(format!("{name} holds {cell:?}, which is no number")),
        }
    }

    fn figure(&self, operation: &str, column: usize, rows: &[&Row]) -> Result<String, String> {
        match operation {
            "count" => return Ok(rows.len().to_string()),
            "rows" => {
                let lines = [&self.columns].into_iter().chain(rows.iter().copied().take(MAX_LISTED_VALUES));
                let lines = lines.map(|row| row.join(", ")).collect::<Vec<_>>().join("\n");
                return Ok(format!("{}, starting with\n{lines}", text::counted(rows.len(), "row")));
            }
            "most common" if rows.is_empty() => return Err("no row meets the conditions".into()),
            "most common" => {
                let mut values: Vec<&str> =
                    rows.iter().map(|row| row[column].as_str()).filter(|value| !value.is_empty()).collect();
                values.sort_unstable();
                let mut runs: Vec<&[&str]> = values.chunk_by(|left, right| left == right).collect();
                runs.sort_by_cached_key(|run| usize::MAX - run.len());
                runs.truncate(MAX_LISTED_VALUES);
                let told = runs.iter().map(|run| format!("{} ({})", run[0], text::counted(run.len(), "row")));
                return Ok(told.collect::<Vec<_>>().join(", then "));
            }
            "distinct" => {
                let values = distinct(rows.iter().map(|row| row[column].as_str()));
                return Ok(format!("{} ({})", values.len(), text::shorten(&values.join(", "), 400)));
            }
            _ => {}
        }
        let mark = self.decimal_mark(column)?;
        let numbers: Vec<(Decimal, &Row)> =
            rows.iter().filter_map(|row| Some((Decimal::read(&row[column], mark)?, *row))).collect();
        let sum: i128 = numbers.iter().map(|(number, _)| number.0).sum();
        let with_row = |(number, row): &(Decimal, &Row)| {
            let cells = self.columns.iter().zip(*row).map(|(name, cell)| format!("{name} {cell}"));
            format!("{number} ({})", text::shorten(&cells.collect::<Vec<_>>().join(", "), 300))
        };
        let figure = match operation {
            _ if numbers.is_empty() => None,
            "sum" => Some(Decimal(sum).to_string()),
            "average" => Some(Decimal(sum / numbers.len() as i128).rounded(AVERAGE_PLACES).to_string()),
            "highest" => numbers.iter().max_by_key(|(number, _)| *number).map(with_row),
            "lowest" => numbers.iter().min_by_key(|(number, _)| *number).map(with_row),
            _ => return Err(format!("{operation:?} is not one of {}", OPERATIONS.join(", "))),
        };
        let figure = figure.ok_or(format!("those rows have no number in {}", self.columns[column]))?;
        Ok(match rows.len() - numbers.len() {
            0 => figure,
            left_out => format!("{figure}, leaving out {} without a number", text::counted(left_out, "row")),
        })
    }
}

/// The filled values, each once.
fn distinct<'a>(values: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut values: Vec<&str> = values.filter(|value| !value.is_empty()).collect();
    values.sort_unstable();
    values.dedup();
    values
}
