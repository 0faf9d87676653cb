//! Which definitions a text is about. Every file is scored by BM25 in one pass over its bytes; the best few
//! are then outlined, and their definitions scored in the same way and by what the text names and points to.

use std::ops::Range;

use super::query::{Query, each_term};
use super::{Definition, Kind, Language, enclosing, is_test, outline};
use crate::text::glob;
use crate::text::words::is_among;

/// How many of the best files are outlined.
const MAX_OUTLINED: usize = 40;
/// Lines outside definitions are ranked in runs of at most this many.
const MAX_RUN_LINES: usize = 20;
/// BM25's constants: how soon repeats of a term stop counting, and how much length counts against a text.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// Beside a file's words: a name that it defines, and a word of its path.
const DEFINED_WEIGHT: f32 = 1.5;
const PATH_WEIGHT: f32 = 1.5;
/// Beside a definition's words, where the best has 1: its file's score, a frame or path that points to it, and a
/// quotation from it.
const FILE_WEIGHT: f32 = 1.25;
const POINTER_WEIGHT: f32 = 0.3;
const QUOTE_WEIGHT: f32 = 0.3;
const DEFINING_WORDS: [&str; 10] =
    ["def ", "class ", "fn ", "func ", "function ", "struct ", "interface ", "type ", "enum ", "trait "];
const GENERATED_ENDINGS: [&str; 6] = [".lock", "-lock.json", ".min.js", ".map", ".po", ".svg"];
const ASIDE_FOLDERS: &str =
    "doc docs example examples bench benches benchmarks dist build vendor third_party locale locales";

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub path: String,
    /// From 0.
    pub lines: Range<usize>,
    /// Such as `Cart.total`, or `-` for lines outside any definition.
    pub name: String,
    pub score: f32,
}

/// The query's terms in one text.
#[derive(Default)]
struct Counts {
    /// A term's index in the query, and how often it stands here.
    terms: Vec<(u16, u16)>,
    /// The terms that it defines.
    defined: Vec<u16>,
    length: u32,
}

/// Many texts of one sort: files, or definitions.
struct Corpus {
    /// For each term, how many texts have it and how many define it.
    spread: Vec<(u32, u32)>,
    texts: u32,
    length: u64,
}

impl Corpus {
    fn new(query: &Query) -> Self {
        Self { spread: vec![(0, 0); query.weights.len()], texts: 0, length: 0 }
    }

    fn add(&mut self, counts: &Counts) {
        (self.texts, self.length) = (self.texts + 1, self.length + u64::from(counts.length));
        counts.terms.iter().for_each(|&(term, _)| self.spread[usize::from(term)].0 += 1);
        counts.defined.iter().for_each(|&term| self.spread[usize::from(term)].1 += 1);
    }

    fn rarity(&self, term: usize) -> f32 {
        let (texts, holders) = (self.texts as f32, self.spread[term].0 as f32);
        (1.0 + (texts - holders + 0.5) / (holders + 0.5)).ln()
    }

    /// BM25, with each term's weight from `worth`.
    fn score(&self, counts: &Counts, worth: &dyn Fn(usize) -> f32) -> f32 {
        let relative_length = counts.length as f32 * self.texts as f32 / self.length.max(1) as f32;
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length);
        let strength = |count: u16| f32::from(count) * (SATURATION + 1.0) / (f32::from(count) + damping);
        counts.terms.iter().map(|&(term, count)| worth(term.into()) * strength(count)).sum()
    }
}

fn count(query: &Query, text: &[u8]) -> Counts {
    let (mut counts, mut tally) = (Counts::default(), vec![0u16; query.weights.len()]);
    each_term(text, &mut |hash, word| {
        counts.length += u32::from(word.is_some());
        let Some(term) = query.index(hash) else { return };
        tally[term] = tally[term].saturating_add(1);
        let follows_keyword =
            |start: usize| DEFINING_WORDS.iter().any(|keyword| text[..start].ends_with(keyword.as_bytes()));
        let is_defined = query.is_name[term] && word.is_some_and(follows_keyword);
        if is_defined && !counts.defined.contains(&(term as u16)) {
            counts.defined.push(term as u16);
        }
    });
    counts.terms = (0..).zip(tally).filter(|(_, count)| *count > 0).collect();
    counts
}

pub struct Ranker<'a> {
    query: Query<'a>,
    corpus: Corpus,
    files: Vec<(String, Counts)>,
}

impl<'a> Ranker<'a> {
    pub fn new(text: &'a str) -> Self {
        let query = Query::new(text);
        Self { corpus: Corpus::new(&query), query, files: Vec::new() }
    }

    /// How likely the query is about a file of this kind. 0 for one that need not be read.
    pub fn prior(&self, path: &str) -> f32 {
        let language = Language::of(path);
        let is_generated = GENERATED_ENDINGS.iter().any(|ending| path.ends_with(ending));
        let is_aside =
            path.split('/').any(|folder| is_among(folder, ASIDE_FOLDERS)) || path.ends_with(".d.ts");
        let is_named = || self.query.text.contains(glob::file_name(path));
        let wants_docs = || self.query.asks_for("doc docs documentation readme manual changelog");
        match language {
            _ if is_test(path) && self.query.asks_for("test tests spec") => 1.0,
            _ if is_test(path) => 0.3,
            _ if is_generated => f32::from(u8::from(is_named())),
            Language::Markdown | Language::Plain if wants_docs() => 1.0,
            _ if language.is_code() && !is_aside => 1.0,
            _ if is_named() => 1.0,
            Language::Json | Language::Toml | Language::Yaml if !is_aside => 0.6,
            _ => 0.3,
        }
    }

    pub fn add(&mut self, path: &str, text: &[u8]) {
        let counts = count(&self.query, text);
        self.corpus.add(&counts);
        if !counts.terms.is_empty() || self.query.text.contains(glob::file_name(path)) {
            self.files.push((path.into(), counts));
        }
    }

    fn worth(&self, term: usize) -> f32 {
        self.query.weights[term] * self.corpus.rarity(term)
    }

    /// The worth of the query's terms that a short text has, such as a name or a path.
    fn shared(&self, text: &str) -> f32 {
        count(&self.query, text.as_bytes()).terms.iter().map(|&(term, _)| self.worth(term.into())).sum()
    }

    /// The files by their words, their paths and the names that they define, best first. The best has about 1.
    fn best_files(&self) -> Vec<(f32, &str)> {
        let score = |(path, counts): &(String, Counts)| {
            let defined = counts.defined.iter().map(|&term| {
                self.worth(term.into()) / (self.corpus.spread[usize::from(term)].1 as f32).sqrt()
            });
            let stem = path.rsplit_once('.').map_or(&**path, |(stem, _)| stem);
            self.corpus.score(counts, &|term| self.worth(term))
                + DEFINED_WEIGHT * defined.sum::<f32>()
                + PATH_WEIGHT * self.shared(stem)
        };
        let scores: Vec<f32> = self.files.iter().map(|file| score(file) * self.prior(&file.0)).collect();
        let top = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let mut best = Vec::new();
        for ((path, _), score) in self.files.iter().zip(scores) {
            let score = score / top + POINTER_WEIGHT * self.query.pointer(path).strength * self.prior(path);
            keep_best(&mut best, (score, path.as_str()), MAX_OUTLINED);
        }
        best
    }

    /// The best places, best first. `read` gives the text of a file that was added.
    pub fn hits(&self, limit: usize, read: &dyn Fn(&str) -> Option<String>) -> Vec<Hit> {
        let (mut corpus, mut blocks) = (Corpus::new(&self.query), Vec::new());
        for (file_score, path) in self.best_files() {
            let Some(text) = read(path) else { continue };
            let (definitions, pointer) = (outline(Language::of(path), &text), self.query.pointer(path));
            for block in split(&text, &definitions) {
                let counts = count(&self.query, block.text.as_bytes());
                corpus.add(&counts);
                let name = block.definition.map_or("-".into(), Definition::full_name);
                let named = block.definition.map_or(0.0, |definition| self.naming(definition));
                let evidence = pointer.strength_at(&block.lines, block.definition)
                    + QUOTE_WEIGHT * self.query.quoted_in(&block.text);
                let prior = match block.definition {
                    Some(inner) if inner.is_test() => self.prior("tests/"),
                    Some(inner) if inner.kind != Kind::Function && Language::of(path).is_code() => {
                        self.prior(path) * 0.7
                    }
                    None if !definitions.is_empty() => self.prior(path) * 0.5,
                    _ => self.prior(path),
                };
                let hit = Hit { path: path.into(), lines: block.lines, name, score: file_score };
                blocks.push((hit, counts, named, evidence, prior));
            }
        }
        // A word that is rare in the project may be common in the files that have it, and then tells little.
        let worth = |term: usize| (self.worth(term) + self.query.weights[term] * corpus.rarity(term)) / 2.0;
        let scores: Vec<f32> = blocks
            .iter()
            .map(|(_, counts, named, _, prior)| (corpus.score(counts, &worth) + named) * prior)
            .collect();
        let (top, mut best) = (scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max), Vec::new());
        for ((hit, _, _, evidence, prior), score) in blocks.into_iter().zip(scores) {
            let is_pointed_at = self.query.pointer(&hit.path).strength > 0.0 && hit.lines.start == 0;
            if score > 0.0 || evidence > 0.0 || is_pointed_at {
                let score = hit.score * FILE_WEIGHT + score / top + POINTER_WEIGHT * evidence * prior;
                keep_best(&mut best, (score, Hit { score, ..hit }), limit);
            }
        }
        best.into_iter().map(|(_, hit)| hit).collect()
    }

    /// What a definition is called, and what it stands in, say more than what it mentions.
    fn naming(&self, definition: &Definition) -> f32 {
        let (name, owner) = (&definition.name, definition.nearest_owner());
        let spelled = |name: &str| self.query.spelled(name).map_or(0.0, |term| self.worth(term));
        let in_full =
            if definition.is_named_in_full(self.query.text) { spelled(owner) + spelled(name) } else { 0.0 };
        self.shared(name) + 2.0 * spelled(name) + 0.5 * self.shared(owner) + spelled(owner) + in_full
    }
}

fn keep_best<T>(best: &mut Vec<(f32, T)>, entry: (f32, T), limit: usize) {
    let rank = best.partition_point(|better| better.0 >= entry.0);
    if rank < limit {
        best.insert(rank, entry);
        best.truncate(limit);
    }
}

struct Block<'a> {
    definition: Option<&'a Definition>,
    lines: Range<usize>,
    /// Without the lines of members that are blocks of their own.
    text: String,
}

/// A block for each definition that is not inside a function, and for each run of the other lines.
fn split<'a>(text: &str, definitions: &'a [Definition]) -> Vec<Block<'a>> {
    let (mut blocks, mut open): (Vec<Block>, Vec<usize>) = Default::default();
    for (number, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let around =
            std::iter::successors(enclosing(definitions, number), |inner| definitions.get(inner.parent?));
        // A long function that only wraps others, as a module's closure does, is ranked as those.
        let is_unit =
            |outer: &&Definition| outer.kind == Kind::Function && outer.lines.len() < 10 * MAX_RUN_LINES;
        let definition = around.clone().filter(is_unit).last().or(around.clone().next());
        let has_ended = |block: &Block| block.definition.is_some() && block.lines.end <= number;
        while open.pop_if(|index| has_ended(&blocks[*index])).is_some() {}
        let goes_on = |block: &Block| match (block.definition, definition) {
            (Some(known), Some(definition)) => std::ptr::eq(known, definition),
            (None, None) => block.lines.len() < MAX_RUN_LINES && block.lines.end + 1 >= number,
            _ => false,
        };
        if !open.last().is_some_and(|&index| goes_on(&blocks[index])) {
            let lines = definition.map_or(number..number + 1, |definition| definition.lines.clone());
            open.push(blocks.len());
            blocks.push(Block { definition, lines, text: String::new() });
        }
        let block = &mut blocks[open[open.len() - 1]];
        block.lines.end = block.lines.end.max(number + 1);
        block.text.extend([line, "\n"]);
    }
    blocks
}
