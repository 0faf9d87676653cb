//! Builds `.msg` files for the unit tests and the end-to-end tests.

const END: u32 = 0xFFFF_FFFE;
const NONE: u32 = 0xFFFF_FFFF;

pub enum Entry {
    Stream(String, Vec<u8>),
    Folder(String, Vec<Entry>),
}

pub fn stream(tag: u32, bytes: &[u8]) -> Entry {
    Entry::Stream(format!("__substg1.0_{tag:08X}"), bytes.into())
}

pub fn text(id: u32, text: &str) -> Entry {
    stream(id << 16 | 0x1F, &wide(text))
}

pub fn numbers(header_bytes: usize, values: &[(u32, u64)]) -> Entry {
    let rows = values.iter().flat_map(|&(tag, value)| [u64::from(tag), value]).flat_map(u64::to_le_bytes);
    Entry::Stream("__properties_version1.0".into(), vec![0; header_bytes].into_iter().chain(rows).collect())
}

pub fn recipient(index: usize, kind: u64, name: &str, address: &str) -> Entry {
    let entries = vec![numbers(8, &[(0x0C15_0003, kind)]), text(0x3001, name), text(0x39FE, address)];
    Entry::Folder(format!("__recip_version1.0_#{index:08X}"), entries)
}

pub fn file(index: usize, name: &str, bytes: &[u8]) -> Entry {
    let entries = vec![text(0x3707, name), stream(0x3701_0102, bytes)];
    Entry::Folder(format!("__attach_version1.0_#{index:08X}"), entries)
}

/// Sent at 2026-03-09T14:00Z, with two recipients, a file and an embedded message.
pub fn report() -> Vec<u8> {
    let inner = vec![
        numbers(24, &[]),
        text(0x0037, "Fwd: a/b"),
        text(0x1000, "Inner text"),
        file(0, "in.txt", b"in"),
    ];
    let embedded = Entry::Folder("__substg1.0_3701000D".into(), inner);
    compound_file(vec![
        numbers(32, &[(0x0039_0040, (1_773_064_800 + 11_644_473_600) * 10_000_000)]),
        text(0x0037, "Réunion 你好"),
        text(0x0C1A, "Zoé Müller"),
        text(0x5D01, "zoe@example.org"),
        text(0x1000, "First line\r\nSecond line\r\n"),
        recipient(0, 1, "Al", "al@example.org"),
        recipient(1, 2, "Cy", "cy@example.org"),
        file(0, "report.pdf", &[7; 5000]),
        Entry::Folder("__attach_version1.0_#00000001".into(), vec![embedded]),
    ])
}

/// Lays out the sector table, the directory, the mini table, the mini stream, and then the large streams.
pub fn compound_file(entries: Vec<Entry>) -> Vec<u8> {
    let mut rows = Vec::new();
    list(Entry::Folder("Root Entry".into(), entries), &mut rows);
    rows[0].0[66] = 5;
    let (mut mini, mut large) = (Space::new(64), Vec::new());
    for (index, (row, bytes)) in rows.iter_mut().enumerate() {
        put(row, 120, bytes.len() as u32);
        if bytes.len() < 4096 { put(row, 116, mini.add(bytes)) } else { large.push(index) }
    }
    let total: usize = rows.iter().map(|(_, bytes)| bytes.len() + 1024).sum();
    let (mut space, table_sectors) = (Space::new(512), total.div_ceil(128 * 512));
    space.add(&vec![0; table_sectors * 512]);
    let directory = space.add(&vec![0; rows.len() * 128]);
    let mini_table = space.add(&mini.table);
    put(&mut rows[0].0, 116, space.add(&mini.bytes));
    put(&mut rows[0].0, 120, mini.bytes.len() as u32);
    for index in large {
        let (row, bytes) = &mut rows[index];
        put(row, 116, space.add(bytes));
    }
    for (index, (row, _)) in rows.iter().enumerate() {
        space.bytes[directory as usize * 512 + index * 128..][..128].copy_from_slice(row);
    }
    space.table.resize(table_sectors * 512, 0xFF);
    space.bytes[..table_sectors * 512].copy_from_slice(&space.table);
    let mut header =
        [&b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"[..], &[0; 16], b"\x3E\0\x03\0\xFE\xFF\x09\0\x06"].concat();
    header.resize(76, 0);
    header.extend(
        (0..109).flat_map(|sector| if sector < table_sectors { sector as u32 } else { NONE }.to_le_bytes()),
    );
    for (at, value) in [(44, table_sectors as u32), (48, directory), (56, 4096), (60, mini_table), (68, END)]
    {
        put(&mut header, at, value);
    }
    header.extend(&space.bytes[..space.end]);
    header
}

/// Adds the directory rows of an entry and its descendants, each with its stream, and gives the first's place.
fn list(entry: Entry, rows: &mut Vec<(Vec<u8>, Vec<u8>)>) -> usize {
    let (name, kind, bytes, children) = match entry {
        Entry::Stream(name, bytes) => (name, 2, bytes, Vec::new()),
        Entry::Folder(name, children) => (name, 1, Vec::new(), children),
    };
    let mut row = wide(&name);
    row.resize(128, 0);
    (row[64], row[66]) = (name.len() as u8 * 2 + 2, kind);
    row[68..80].fill(0xFF);
    rows.push((row, bytes));
    let place = rows.len() - 1;
    // The first child hangs from the parent, and each other from its left neighbour.
    let mut hook = (place, 76);
    for child in children {
        let child = list(child, rows);
        put(&mut rows[hook.0].0, hook.1, child as u32);
        hook = (child, 72);
    }
    place
}

struct Space {
    sector_bytes: usize,
    bytes: Vec<u8>,
    /// Where the last stream ends, before its padding.
    end: usize,
    table: Vec<u8>,
}

impl Space {
    fn new(sector_bytes: usize) -> Self {
        Self { sector_bytes, bytes: Vec::new(), end: 0, table: Vec::new() }
    }

    /// Gives the first sector.
    fn add(&mut self, bytes: &[u8]) -> u32 {
        let (first, count) = (self.table.len() as u32 / 4, bytes.len().div_ceil(self.sector_bytes) as u32);
        self.table
            .extend((1..=count).flat_map(|step| if step < count { first + step } else { END }.to_le_bytes()));
        self.bytes.extend(bytes);
        self.end = self.bytes.len();
        self.bytes.resize(self.end.next_multiple_of(self.sector_bytes), 0);
        if count == 0 { END } else { first }
    }
}

fn put(bytes: &mut [u8], at: usize, value: u32) {
    bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// A `winmail.dat` with a body and one file, which has a short and a long name.
pub fn winmail() -> Vec<u8> {
    let name = wide("résumé 2026.txt\0");
    let properties =
        [&[1, 0x3707_001F, 1, name.len() as u32].map(u32::to_le_bytes).concat()[..], &name].concat();
    let mut bytes = b"\x78\x9F\x3E\x22\x01\0".to_vec();
    for (level, id, value) in [
        (1, 0x0006_9007u32, &[0xE4, 4, 0, 0, 0, 0, 0, 0][..]),
        (1, 0x0002_800C, b"Rich caf\xE9\0"),
        (2, 0x0006_9002, &[0; 14]),
        (2, 0x0001_8010, b"RESUME~1.TXT\0"),
        (2, 0x0006_800F, b"the file"),
        (2, 0x0006_9005, &properties),
    ] {
        let sum: u16 = value.iter().map(|&byte| u16::from(byte)).sum();
        bytes.extend(
            [&[level][..], &id.to_le_bytes(), &(value.len() as u32).to_le_bytes(), value, &sum.to_le_bytes()]
                .concat(),
        );
    }
    bytes
}
