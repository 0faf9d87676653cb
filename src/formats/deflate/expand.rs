//! Reading a deflate stream.

use std::io::Read;

use super::{
    DISTANCE_SYMBOLS, END_OF_BLOCK, HEADER_ORDER, LITERAL_SYMBOLS, LONGEST_CODE, Sink, WINDOW, codes,
    distance_range, length_range,
};

const DAMAGED: &str = "the compressed data is damaged";
const FLUSH_AT: usize = 4 * WINDOW;

struct Bits<'a> {
    input: &'a mut dyn Read,
    buffer: Vec<u8>,
    position: usize,
    held: u64,
    count: usize,
}

impl Bits<'_> {
    /// Holds enough bits for a whole match, unless the input ends first.
    fn refill(&mut self) -> Result<(), String> {
        while self.count <= 56 {
            if self.position == self.buffer.len() {
                self.buffer.resize(WINDOW, 0);
                let length = self.input.read(&mut self.buffer).map_err(|error| error.to_string())?;
                self.buffer.truncate(length);
                self.position = 0;
                if length == 0 {
                    break;
                }
            }
            self.held |= u64::from(self.buffer[self.position]) << self.count;
            self.position += 1;
            self.count += 8;
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, count: usize) -> Result<usize, String> {
        if self.count < count {
            self.refill()?;
            if self.count < count {
                return Err("the compressed data is cut short".into());
            }
        }
        let value = self.held & ((1 << count) - 1);
        self.held >>= count;
        self.count -= count;
        Ok(value as usize)
    }
}

/// `symbol << 4 | length` for each run of as many bits as the longest code has; 0 where no code starts so.
struct Decoder(Vec<u16>);

impl Decoder {
    fn new(lengths: &[u8]) -> Result<Self, String> {
        let mut table = vec![0; 1 << lengths.iter().max().unwrap_or(&0)];
        for (symbol, (&length, code)) in (0u16..).zip(lengths.iter().zip(codes(lengths))) {
            let mut slot = usize::from(code);
            while length > 0 && slot < table.len() {
                if table[slot] != 0 {
                    return Err(DAMAGED.into());
                }
                table[slot] = symbol << 4 | u16::from(length);
                slot += 1 << length;
            }
        }
        Ok(Self(table))
    }

    #[inline(always)]
    fn next(&self, bits: &mut Bits) -> Result<usize, String> {
        if bits.count < LONGEST_CODE {
            bits.refill()?;
        }
        match usize::from(self.0[bits.held as usize & (self.0.len() - 1)]) {
            0 => Err(DAMAGED.into()),
            found => bits.take(found & 15).map(|_| found >> 4),
        }
    }
}

/// The codes for literals and for distances.
type Decoders = (Decoder, Decoder);

fn fixed_decoders() -> Result<Decoders, String> {
    let mut lengths = [8; 288];
    lengths[144..256].fill(9);
    lengths[256..280].fill(7);
    Ok((Decoder::new(&lengths)?, Decoder::new(&[5; DISTANCE_SYMBOLS])?))
}

fn read_decoders(bits: &mut Bits) -> Result<Decoders, String> {
    let (literals, distances, listed) = (bits.take(5)? + 257, bits.take(5)? + 1, bits.take(4)? + 4);
    let mut header = [0; HEADER_ORDER.len()];
    for &symbol in &HEADER_ORDER[..listed] {
        header[usize::from(symbol)] = bits.take(3)? as u8;
    }
    let header = Decoder::new(&header)?;
    let mut lengths: Vec<u8> = Vec::new();
    while lengths.len() < literals + distances {
        let (length, times) = match header.next(bits)? {
            16 => (*lengths.last().ok_or(DAMAGED)?, 3 + bits.take(2)?),
            17 => (0, 3 + bits.take(3)?),
            18 => (0, 11 + bits.take(7)?),
            length => (length as u8, 1),
        };
        lengths.resize(lengths.len() + times, length);
    }
    if lengths.len() > literals + distances {
        return Err(DAMAGED.into());
    }
    Ok((Decoder::new(&lengths[..literals])?, Decoder::new(&lengths[literals..])?))
}

/// The newest bytes, which matches copy from, before they go to the sink.
struct Output<'a> {
    bytes: Vec<u8>,
    sink: Sink<'a>,
}

impl Output<'_> {
    #[inline(always)]
    fn make_room(&mut self) -> Result<(), String> {
        if self.bytes.len() >= FLUSH_AT {
            let old = self.bytes.len() - WINDOW;
            (self.sink)(&self.bytes[..old])?;
            self.bytes.drain(..old);
        }
        Ok(())
    }

    fn stored_block(&mut self, bits: &mut Bits) -> Result<(), String> {
        bits.take(bits.count % 8)?;
        let length = bits.take(16)?;
        if bits.take(16)? != length ^ 0xFFFF {
            return Err(DAMAGED.into());
        }
        for _ in 0..length {
            self.bytes.push(bits.take(8)? as u8);
        }
        self.make_room()
    }

    fn coded_block(&mut self, bits: &mut Bits, (literals, distances): &Decoders) -> Result<(), String> {
        loop {
            self.make_room()?;
            match literals.next(bits)? {
                literal @ ..END_OF_BLOCK => self.bytes.push(literal as u8),
                END_OF_BLOCK => return Ok(()),
                LITERAL_SYMBOLS.. => return Err(DAMAGED.into()),
                symbol => {
                    let (least, extra) = length_range(symbol - 257);
                    let end = self.bytes.len() + least + bits.take(extra)?;
                    let (least, extra) = distance_range(distances.next(bits)?);
                    let distance = least + bits.take(extra)?;
                    if distance > self.bytes.len().min(WINDOW) {
                        return Err(DAMAGED.into());
                    }
                    // A match may overlap its own output, so it is copied in pieces that double.
                    let start = self.bytes.len() - distance;
                    while self.bytes.len() < end {
                        let piece = (self.bytes.len() - start).min(end - self.bytes.len());
                        self.bytes.extend_from_within(start..start + piece);
                    }
                }
            }
        }
    }
}

/// Expands one stream. The sink bounds the expansion by failing.
pub fn inflate(input: &mut dyn Read, sink: Sink) -> Result<(), String> {
    let mut bits = Bits { input, buffer: Vec::new(), position: 0, held: 0, count: 0 };
    let mut output = Output { bytes: Vec::new(), sink };
    let fixed = fixed_decoders()?;
    loop {
        let is_last = bits.take(1)? == 1;
        match bits.take(2)? {
            0 => output.stored_block(&mut bits)?,
            1 => output.coded_block(&mut bits, &fixed)?,
            2 => read_decoders(&mut bits).and_then(|own| output.coded_block(&mut bits, &own))?,
            _ => return Err(DAMAGED.into()),
        }
        if is_last {
            return (output.sink)(&output.bytes);
        }
    }
}

/// `inflate`, into at most `limit` bytes of memory.
pub fn inflated(input: &mut dyn Read, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    inflate(input, &mut |piece| {
        bytes.extend_from_slice(piece);
        if bytes.len() > limit { Err(format!("it expands past {} MiB", limit >> 20)) } else { Ok(()) }
    })?;
    Ok(bytes)
}
