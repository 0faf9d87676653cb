//! Bar and line charts. They hold references alone, so they always show the cells as they are.

use super::Workbook;
use super::package::{CHART, DRAWING, SCHEMAS, link};
use super::range::{LAST_COLUMN, LAST_ROW, Range};
use super::sheet::Kind;
use crate::tools::office::sheets::xml::{self, Element};

/// Excel's own limit.
const MAX_SERIES: usize = 255;
/// Stated outright, since a new workbook has no theme to take them from.
const COLORS: [&str; 6] = ["4472C4", "ED7D31", "70AD47", "FFC000", "7F7F7F", "7030A0"];
/// 16 by 9 cm, in the format's unit, and the rows that this covers with a gap.
const SIZE: (u32, u32) = (5_760_000, 3_240_000);
const ROWS_COVERED: u32 = 21;

pub struct Chart {
    pub is_line: bool,
    pub title: String,
    /// The sheet of the data, and its ranges. The first column gives the labels.
    pub source: usize,
    pub ranges: Vec<Range>,
    pub at: Option<Range>,
}

fn solid(color: &str) -> String {
    format!("<a:solidFill><a:srgbClr val=\"{color}\"/></a:solidFill>")
}

fn axis(name: &str, [id, other]: [u32; 2], side: &str, grid: &str, format: &str, rest: &str) -> String {
    let (format, is_linked) =
        if format.is_empty() { ("General".into(), 1) } else { (xml::escape(format), 0) };
    format!(
        "<c:{name}><c:axId val=\"{id}\"/><c:scaling><c:orientation val=\"minMax\"/></c:scaling><c:delete val=\"0\"/>\
         <c:axPos val=\"{side}\"/>{grid}<c:numFmt formatCode=\"{format}\" sourceLinked=\"{is_linked}\"/>\
         <c:majorTickMark val=\"none\"/><c:minorTickMark val=\"none\"/><c:tickLblPos val=\"low\"/>\
         <c:crossAx val=\"{other}\"/><c:crosses val=\"autoZero\"/>{rest}</c:{name}>"
    )
}

/// The series, and the number formats of the first one's labels and values, which the axes take.
#[derive(Default)]
struct Plot {
    series: String,
    count: usize,
    formats: [String; 2],
}

fn chart_part(chart: &Chart, Plot { series, count, formats }: &Plot) -> String {
    let has_legend = *count > 1 || chart.title.is_empty();
    let (name, kind, rest) = match chart.is_line {
        true => ("lineChart", "<c:grouping val=\"standard\"/>", "<c:marker val=\"1\"/>"),
        false => {
            ("barChart", "<c:barDir val=\"col\"/><c:grouping val=\"clustered\"/>", "<c:gapWidth val=\"80\"/>")
        }
    };
    let title = match &*xml::escape(&chart.title) {
        "" => "<c:autoTitleDeleted val=\"1\"/>".into(),
        title => format!(
            "<c:title><c:tx><c:rich><a:bodyPr/><a:p><a:r><a:rPr sz=\"1400\" b=\"1\"/><a:t>{title}</a:t></a:r></a:p>\
             </c:rich></c:tx><c:overlay val=\"0\"/></c:title><c:autoTitleDeleted val=\"0\"/>"
        ),
    };
    let grid =
        format!("<c:majorGridlines><c:spPr><a:ln>{}</a:ln></c:spPr></c:majorGridlines>", solid("D9D9D9"));
    let axes = axis("catAx", [1, 2], "b", "", &formats[0], "")
        + &axis("valAx", [2, 1], "l", &grid, &formats[1], "<c:crossBetween val=\"between\"/>");
    let legend =
        if has_legend { "<c:legend><c:legendPos val=\"b\"/><c:overlay val=\"0\"/></c:legend>" } else { "" };
    format!(
        "<c:chartSpace xmlns:c=\"{SCHEMAS}/drawingml/2006/chart\" xmlns:a=\"{SCHEMAS}/drawingml/2006/main\">\
         <c:roundedCorners val=\"0\"/><c:chart>{title}<c:plotArea><c:{name}>{kind}<c:varyColors val=\"0\"/>{series}\
         {rest}<c:axId val=\"1\"/><c:axId val=\"2\"/></c:{name}>{axes}</c:plotArea>{legend}\
         <c:plotVisOnly val=\"1\"/></c:chart><c:spPr>{}</c:spPr></c:chartSpace>",
        solid("FFFFFF")
    )
}

/// It declares its own prefixes, so it fits into any existing drawing.
fn anchor(at: Range, shape_id: u32, relationship: &str) -> String {
    let (column, row, (width, height)) = (at.left - 1, at.top - 1, SIZE);
    format!(
        "<xdr:oneCellAnchor xmlns:xdr=\"{SCHEMAS}/drawingml/2006/spreadsheetDrawing\" \
         xmlns:a=\"{SCHEMAS}/drawingml/2006/main\"><xdr:from><xdr:col>{column}</xdr:col><xdr:colOff>0</xdr:colOff>\
         <xdr:row>{row}</xdr:row><xdr:rowOff>0</xdr:rowOff></xdr:from><xdr:ext cx=\"{width}\" cy=\"{height}\"/>\
         <xdr:graphicFrame><xdr:nvGraphicFramePr><xdr:cNvPr id=\"{shape_id}\" name=\"Chart {shape_id}\"/>\
         <xdr:cNvGraphicFramePr/></xdr:nvGraphicFramePr><xdr:xfrm><a:off x=\"0\" y=\"0\"/><a:ext cx=\"0\" cy=\"0\"/>\
         </xdr:xfrm><a:graphic><a:graphicData uri=\"{SCHEMAS}/drawingml/2006/chart\">\
         <c:chart xmlns:c=\"{SCHEMAS}/drawingml/2006/chart\" xmlns:r=\"{SCHEMAS}/officeDocument/2006/relationships\" \
         r:id=\"{relationship}\"/></a:graphicData></a:graphic></xdr:graphicFrame><xdr:clientData/></xdr:oneCellAnchor>"
    )
}

fn highest_shape_id(element: &Element) -> u32 {
    let own = if element.is("cNvPr") { element.number("id").unwrap_or(0) } else { 0 };
    element.elements().map(highest_shape_id).fold(own, u32::max)
}

impl Workbook {
    fn plot(&self, chart: &Chart) -> Result<Plot, String> {
        let sheet = &self.sheets[chart.source];
        let columns = chart.ranges.iter().flat_map(|&range| {
            (range.left..=range.right).map(move |left| Range { left, right: left, ..range })
        });
        let mut columns: Vec<Range> = columns.take(MAX_SERIES + 1).collect();
        let labels = if columns.len() > 1 { Some(columns.remove(0)) } else { None };
        let is_text = |row: u32, column: u32| sheet.cell(row, column).is_some_and(|cell| cell.is_text());
        let header = self.table(chart.source).map(|table| table.top);
        let reference = |tag: &str, kind: &str, range: Range| {
            let cells = xml::escape(&range.absolute(&sheet.name));
            format!("<c:{tag}><c:{kind}Ref><c:f>{cells}</c:f></c:{kind}Ref></c:{tag}>")
        };
        let format = |range: Range| {
            sheet.cell(range.bottom, range.left).map(|cell| self.styles.format_code(cell.style))
        };
        let mut plot = Plot::default();
        for mut values in columns {
            // Years make a header of numbers, which shows by a label with a heading above the other labels.
            let first = sheet.cell(values.top, values.left).map_or("", |cell| sheet.value(cell));
            let has_number_header = Some(values.top) == header
                && labels.is_some_and(|labels| is_text(values.top, labels.left))
                && matches!(first.parse(), Ok(1900..2200u32));
            values.top += u32::from(is_text(values.top, values.left) || has_number_header);
            let has_numbers = |row| {
                sheet.cell(row, values.left).is_some_and(|cell| cell.kind == Kind::Number || cell.has_formula)
            };
            if !(values.top..=values.bottom).any(has_numbers) {
                continue;
            }
            let count = plot.count;
            if count == 0 {
                plot.formats = [labels, Some(values)].map(|range| range.and_then(format).unwrap_or_default());
            }
            let above = Range::cell(values.top - 1, values.left);
            let is_named = has_number_header || is_text(above.top, above.left);
            let name = if is_named { reference("tx", "str", above) } else { String::new() };
            let labels = labels.map(|labels| {
                let top = labels.bottom.saturating_sub(values.bottom - values.top).max(labels.top);
                let kind = if is_text(top, labels.left) { "str" } else { "num" };
                reference("cat", kind, Range { top, ..labels })
            });
            let color = solid(COLORS[count % COLORS.len()]);
            let no_marker = "<c:marker><c:symbol val=\"none\"/></c:marker>";
            let (look, smooth) = match chart.is_line {
                true => {
                    (format!("<a:ln w=\"28575\">{color}</a:ln></c:spPr>{no_marker}"), "<c:smooth val=\"0\"/>")
                }
                false => (format!("{color}</c:spPr><c:invertIfNegative val=\"0\"/>"), ""),
            };
            let (labels, values) = (labels.unwrap_or_default(), reference("val", "num", values));
            plot.series += &format!(
                "<c:ser><c:idx val=\"{count}\"/><c:order val=\"{count}\"/>{name}\
                 <c:spPr>{look}{labels}{values}{smooth}</c:ser>"
            );
            plot.count += 1;
        }
        if plot.count == 0 {
            return Err("there are no numbers after the first column, which gives the labels".into());
        }
        Ok(plot)
    }

    /// The sheet's drawing part, which is made if need be.
    fn drawing(&mut self, index: usize) -> Result<String, String> {
        let sheet = &mut self.sheets[index];
        let id = sheet.root.child("drawing").map(|drawing| drawing.get("id"));
        let relationships = self.package.relationships(&sheet.part)?;
        if let Some(found) = relationships.into_iter().find(|found| Some(&found.id) == id.as_ref()) {
            return Ok(found.part);
        }
        let empty = format!("<xdr:wsDr xmlns:xdr=\"{SCHEMAS}/drawingml/2006/spreadsheetDrawing\"/>");
        let added = self.package.add(&sheet.part, &DRAWING, &empty)?;
        sheet.root.remove("drawing");
        link(sheet.section("drawing"), &added.id);
        Ok(added.part)
    }

    /// Draws on the sheet `index`, by default right of its table. Gives the place and the count of series.
    pub fn add_chart(&mut self, index: usize, chart: &Chart) -> Result<(Range, usize), String> {
        let plot = self.plot(chart)?;
        self.begin_edit(index, Range::A1)?;
        let drawing = self.drawing(index)?;
        let added = self.package.add(&drawing, &CHART, &chart_part(chart, &plot))?;
        let (top, left) = self.table(index).map_or((1, 1), |table| (table.top, table.right + 2));
        let root = self.package.edit(&drawing)?;
        let below_others = top + ROWS_COVERED * root.elements().count() as u32;
        let at = chart.at.unwrap_or(Range::cell(below_others.min(LAST_ROW), left.min(LAST_COLUMN)));
        root.children.push(xml::parse(&anchor(at, highest_shape_id(root).saturating_add(1), &added.id))?);
        Ok((at, plot.count))
    }
}
