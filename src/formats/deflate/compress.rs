//! Writing a deflate stream: greedy matches from a short hash chain, and a fitted code for each block.
//!
//! The inner loops are indexed and inlined by hand, because the binary is optimised for size.

use super::{
    DISTANCE_SYMBOLS, END_OF_BLOCK, HEADER_ORDER, LITERAL_SYMBOLS, LONGEST_CODE, LONGEST_MATCH, WINDOW,
    codes, distance_range, length_range,
};

/// The most that a stored block holds, so any block can fall back to being stored.
const BLOCK: usize = 0xFFFF;
const HASH_BITS: usize = 15;
const SHORTEST_MATCH: usize = 4;
const CANDIDATES: usize = 8;
/// How many places at each end of a match are remembered for later matches.
const REMEMBERED_ENDS: usize = 6;

/// A literal byte when `distance` is 0, else a match of `value` bytes.
struct Token {
    value: u16,
    distance: u16,
}

pub struct Deflater {
    /// Up to a window of compressed bytes, then from `start` those that wait.
    bytes: Vec<u8>,
    start: usize,
    /// The stream position of `bytes[0]`. Positions wrap; a wrong candidate merely fails to match.
    base: u32,
    /// The newest position with each hash, and for each position the one before it.
    newest: Vec<u32>,
    earlier: Vec<u32>,
    held: u64,
    held_count: usize,
}

impl Deflater {
    pub fn new() -> Self {
        let (newest, earlier) = (vec![0; 1 << HASH_BITS], vec![0; WINDOW]);
        Self { bytes: Vec::new(), start: 0, base: 0, newest, earlier, held: 0, held_count: 0 }
    }

    /// Appends to `packed` whatever is ready.
    pub fn write(&mut self, mut input: &[u8], packed: &mut Vec<u8>) {
        while !input.is_empty() {
            if self.bytes.len() - self.start == BLOCK {
                self.block(false, packed);
            }
            let (piece, rest) = input.split_at(input.len().min(self.start + BLOCK - self.bytes.len()));
            self.bytes.extend_from_slice(piece);
            input = rest;
        }
    }

    pub fn finish(mut self, packed: &mut Vec<u8>) {
        self.block(true, packed);
        self.align(packed);
    }

    #[inline(always)]
    fn put(&mut self, value: usize, count: usize, packed: &mut Vec<u8>) {
        self.held |= (value as u64) << self.held_count;
        self.held_count += count;
        if self.held_count >= 32 {
            packed.extend_from_slice(&(self.held as u32).to_le_bytes());
            self.held >>= 32;
            self.held_count -= 32;
        }
    }

    fn align(&mut self, packed: &mut Vec<u8>) {
        packed.extend_from_slice(&self.held.to_le_bytes()[..self.held_count.div_ceil(8)]);
        (self.held, self.held_count) = (0, 0);
    }

    fn tokens(&mut self) -> Vec<Token> {
        let (bytes, newest, earlier) = (&self.bytes[..], &mut self.newest[..], &mut self.earlier[..]);
        let mut tokens = Vec::new();
        let mut index = self.start;
        // The bytes from `match_start` to `match_end` are already covered by a token.
        let (mut match_start, mut match_end) = (0, 0);
        while index < bytes.len() {
            let position = self.base.wrapping_add(index as u32);
            let mut candidate = position;
            if index + SHORTEST_MATCH <= bytes.len() {
                let word =
                    u32::from_le_bytes([bytes[index], bytes[index + 1], bytes[index + 2], bytes[index + 3]]);
                let hash = (word.wrapping_mul(0x9E37_79B1) >> (32 - HASH_BITS)) as usize;
                candidate = newest[hash];
                newest[hash] = position;
                earlier[position as usize % WINDOW] = candidate;
            }
            if index >= match_end {
                let (length, distance) = longest_match(bytes, index, position, candidate, earlier);
                let value = if distance == 0 { bytes[index].into() } else { length as u16 };
                tokens.push(Token { value, distance: distance as u16 });
                (match_start, match_end) = (index, index + length);
            }
            index += 1;
            if index == match_start + REMEMBERED_ENDS && index + REMEMBERED_ENDS < match_end {
                index = match_end - REMEMBERED_ENDS;
            }
        }
        tokens
    }

    fn block(&mut self, is_last: bool, packed: &mut Vec<u8>) {
        let tokens = self.tokens();
        let before = (packed.len(), self.held, self.held_count);
        self.put(4 + usize::from(is_last), 3, packed);
        self.coded(&tokens, packed);
        let length = self.bytes.len() - self.start;
        if packed.len() - before.0 > length + 4 {
            packed.truncate(before.0);
            (_, self.held, self.held_count) = before;
            self.put(is_last.into(), 3, packed);
            self.align(packed);
            self.put(length | (length ^ 0xFFFF) << 16, 32, packed);
            packed.extend_from_slice(&self.bytes[self.start..]);
        }
        let old = self.bytes.len().saturating_sub(WINDOW);
        self.bytes.drain(..old);
        self.base = self.base.wrapping_add(old as u32);
        self.start = self.bytes.len();
    }

    fn coded(&mut self, tokens: &[Token], packed: &mut Vec<u8>) {
        let mut counts = [0; LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
        counts[END_OF_BLOCK] = 1;
        for token in tokens {
            if token.distance == 0 {
                counts[usize::from(token.value)] += 1;
            } else {
                counts[257 + length_index(token.value.into())] += 1;
                counts[LITERAL_SYMBOLS + distance_symbol(token.distance.into())] += 1;
            }
        }
        let literals = Code::fitted(&counts[..LITERAL_SYMBOLS], LONGEST_CODE);
        let distances = Code::fitted(&counts[LITERAL_SYMBOLS..], LONGEST_CODE);
        self.header(&[&literals.lengths[..], &distances.lengths[..]].concat(), packed);
        for token in tokens {
            let (value, distance) = (usize::from(token.value), usize::from(token.distance));
            if distance == 0 {
                self.symbol(&literals, value, (0, 0), packed);
                continue;
            }
            let (index, symbol) = (length_index(value), distance_symbol(distance));
            let (least, extra) = length_range(index);
            self.symbol(&literals, 257 + index, (value - least, extra), packed);
            let (least, extra) = distance_range(symbol);
            self.symbol(&distances, symbol, (distance - least, extra), packed);
        }
        self.symbol(&literals, END_OF_BLOCK, (0, 0), packed);
    }

    /// Writes a symbol and its extra bits, given as their value and count.
    fn symbol(&mut self, code: &Code, symbol: usize, extra: (usize, usize), packed: &mut Vec<u8>) {
        let length = usize::from(code.lengths[symbol]);
        self.put(usize::from(code.codes[symbol]) | extra.0 << length, length + extra.1, packed);
    }

    /// Writes both codes' lengths, with runs of zeros shortened.
    fn header(&mut self, mut lengths: &[u8], packed: &mut Vec<u8>) {
        let (mut steps, mut counts) = (Vec::new(), [0; HEADER_ORDER.len()]);
        while let Some(&length) = lengths.first() {
            let (symbol, extra, covered) =
                match lengths.iter().take(138).take_while(|&&next| next == 0).count() {
                    zeros @ 11.. => (18, (zeros - 11, 7), zeros),
                    zeros @ 3.. => (17, (zeros - 3, 3), zeros),
                    _ => (usize::from(length), (0, 0), 1),
                };
            counts[symbol] += 1;
            steps.push((symbol, extra));
            lengths = &lengths[covered..];
        }
        let code = Code::fitted(&counts, 7);
        let sizes = (LITERAL_SYMBOLS - 257) | (DISTANCE_SYMBOLS - 1) << 5 | (HEADER_ORDER.len() - 4) << 10;
        self.put(sizes, 14, packed);
        for symbol in HEADER_ORDER {
            self.put(code.lengths[usize::from(symbol)].into(), 3, packed);
        }
        for (symbol, extra) in steps {
            self.symbol(&code, symbol, extra, packed);
        }
    }
}

/// The length and distance of the best match for `bytes[index..]`; `(1, 0)` when there is none.
#[inline(always)]
fn longest_match(
    bytes: &[u8],
    index: usize,
    position: u32,
    mut candidate: u32,
    earlier: &[u32],
) -> (usize, usize) {
    let most = (bytes.len() - index).min(LONGEST_MATCH);
    let (mut best, mut best_distance, mut last_distance, mut tried) = (SHORTEST_MATCH - 1, 0, 0, 0);
    while tried < CANDIDATES && best < most {
        let distance = position.wrapping_sub(candidate) as usize;
        if distance <= last_distance || distance > WINDOW || distance > index {
            break;
        }
        if bytes[index + best - distance] == bytes[index + best] {
            let mut length = 0;
            while length < most && bytes[index + length - distance] == bytes[index + length] {
                length += 1;
            }
            if length > best {
                (best, best_distance) = (length, distance);
            }
        }
        (candidate, last_distance) = (earlier[candidate as usize % WINDOW], distance);
        tried += 1;
    }
    if best_distance == 0 { (1, 0) } else { (best, best_distance) }
}

/// The inverse of `length_range`.
fn length_index(length: usize) -> usize {
    match length - 3 {
        255 => 28,
        small @ ..8 => small,
        above => 4 * (above.ilog2() as usize - 1) + (above >> (above.ilog2() - 2)) % 4,
    }
}

/// The inverse of `distance_range`.
fn distance_symbol(distance: usize) -> usize {
    match distance - 1 {
        small @ ..4 => small,
        above => 2 * above.ilog2() as usize + (above >> (above.ilog2() - 1)) % 2,
    }
}

struct Code {
    lengths: Vec<u8>,
    codes: Vec<u16>,
}

impl Code {
    /// Huffman's code for these counts, which are flattened until no code is longer than `longest`.
    fn fitted(counts: &[usize], longest: usize) -> Self {
        let mut flattening = 0;
        loop {
            // Each tree is a weight and a node. Nodes below `counts.len()` are the symbols.
            let mut trees: Vec<(usize, usize)> = Vec::new();
            // Some readers want two codes at least, so the first two symbols always get one.
            for symbol in (0..counts.len()).filter(|&symbol| counts[symbol] > 0 || symbol < 2) {
                plant(&mut trees, (counts[symbol] >> flattening) + 1, symbol);
            }
            let mut parents = vec![0; counts.len()];
            while let (Some(first), Some(second)) = (trees.pop(), trees.pop()) {
                let node = parents.len();
                (parents[first.1], parents[second.1]) = (node, node);
                plant(&mut trees, first.0 + second.0, node);
                parents.push(0);
            }
            let mut depths = vec![0u8; parents.len()];
            for node in (0..parents.len()).rev().filter(|&node| parents[node] != 0) {
                depths[node] = depths[parents[node]] + 1;
            }
            depths.truncate(counts.len());
            if depths.iter().all(|&depth| usize::from(depth) <= longest) {
                return Self { codes: codes(&depths), lengths: depths };
            }
            flattening += 1;
        }
    }
}

/// Keeps the lightest tree last.
fn plant(trees: &mut Vec<(usize, usize)>, weight: usize, node: usize) {
    trees.insert(trees.partition_point(|tree| tree.0 > weight), (weight, node));
}
