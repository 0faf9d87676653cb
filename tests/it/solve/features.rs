//! New things: an option, a function, a script.

use super::changes::{SHOP, novelty, shop};
use super::*;

/// A model that takes `tip` for a new option of `price`, and then makes these attempts.
fn adding_a_tip(attempts: [Response; 2]) -> Model {
    let opening = [order("add"), must_give("5"), novelty("option", "tip"), say("No."), plan()];
    script(opening.into_iter().chain(attempts))
}

#[test]
fn a_new_option_may_not_change_what_a_call_without_it_gives() {
    let project = shop();
    let model = adding_a_tip([
        block("shop.py", "def price(cups, tip=1):\n    return cups * 2 + tip\n"),
        block("shop.py", "if tip:\n    return cups * 2 + tip\n"),
    ]);
    project.ask(&model, SOLVER, "Give price a tip, so that price(2, tip=1) is 5").success();
    assert!(model.heard(6).contains("With an earlier attempt, `price(2)` must give 4, but gives 5"));
    assert!(project.read("shop.py").starts_with("def price(cups, tip=None):\n    if tip:\n"));
}

#[test]
fn an_option_is_declared_beside_one_that_the_function_reads() {
    let types = "declare function pad(text: string, options?: Options): string;\n\
                 interface Options {\n  left?: string;\n}\n";
    let function =
        "module.exports = function pad(text, options) {\n  return (options.left || '') + text;\n};\n";
    let project = Project::with(&[
        ("package.json", r#"{"name": "text-pad"}"#),
        ("index.js", function),
        ("index.d.ts", types),
    ]);
    let model = script([
        order("add"),
        must_give("'a!'"),
        novelty("option", "right"),
        block("index.js", "if (options.right) {\n  result += options.right;\n}\n"),
        block("index.d.ts", "  right?: string;\n"),
    ]);
    let request = "Add right, in index.d.ts too: pad('a', {right: '!'}) should give 'a!'";
    project.ask(&model, SOLVER, request).success().says("Verified");
    let body = "  let result = (options.left || '') + text;\n  if (options.right) {\n    result += options.right;\n  }\n  return result;\n};\n";
    assert!(project.read("index.js").ends_with(body));
    assert_eq!(project.read("index.d.ts"), types.replace("string;\n}", "string;\n  right?: string;\n}"));
}

#[test]
fn a_function_that_is_to_be_documented_is_also_written() {
    let project =
        Project::with(&[("shop.py", SHOP), ("README.md", "- `price`: of cups\n- `tax`: a tenth\n")]);
    let model = script([
        order("add"),
        novelty("function", "tip"),
        say("```py\nprint(tip(100))\n```"),
        must_give("5"),
        block("shop.py", "def tip(amount):\n    return math.floor(amount / 20)\n"),
        json_reply(json!({"line": "- `price`: of cups"})),
        block("README.md", "- `tip`: a twentieth\n"),
    ]);
    let request = "Add tip(amount), a twentieth like tax, and list it in the README";
    project
        .ask(&model, SOLVER, request)
        .success()
        .says("Changed 2 files")
        .says("the model's check `tip(100)`");
    assert!(project.read("shop.py").starts_with("import math\n"));
}

fn create(file: &str) -> Response {
    json_reply(json!({"is": "order", "do": "create", "file": file}))
}

#[test]
fn a_script_counts_only_when_a_second_one_prints_the_same() {
    let writes = |code: &str| block("one.py", &format!("{code}\n"));
    let project = Project::new();
    let model = script([
        create("one.py"),
        writes("print(2 + 2)"),
        plan(),
        writes("print('Sum:', 2 + 3)"),
        writes("print(3 + 2)"),
    ]);
    project.ask(&model, SOLVER, "Write one.py").success().says("runs and gives 5, as a second script does");
    assert_eq!(project.read("one.py"), "print(3 + 2)\n");
    let (project, mut number) = (Project::new(), 0);
    let model = Model::answering(move |_| {
        number += 1;
        if number == 1 { create("one.py") } else { writes(&format!("print({number})")) }
    });
    project.ask(&model, SOLVER, "Write one.py").exits(1).says("gives 2, but no second script agrees");
}

#[test]
fn a_script_that_reads_arguments_is_tried_with_them_as_text() {
    let code = "import sys\nprint(sys.argv[1:])\n";
    let arguments = json_reply(json!({"arguments": "a $(touch b)"}));
    let model = script([create("one.py"), block("one.py", code), arguments, plan(), block("one.py", code)]);
    Project::new().ask(&model, SOLVER, "Write one.py").success().says("gives ['a', '$(touch', 'b)']");
}

#[test]
fn a_body_that_the_request_spells_out_outweighs_the_models_guess_of_its_result() {
    for (body, code) in [("tax(amount) + amount", 0), ("amount - tax(amount)", 1)] {
        let function = block("shop.py", &format!("def gross(amount):\n    return {body}\n"));
        let first = [
            order("add"),
            novelty("function", "gross"),
            say("```py\nprint(gross(10))\n```"),
            must_give("7"),
            function,
        ];
        let model = insisting(first, "shop.py", "pass\n");
        let run =
            shop().ask(&model, SOLVER, "Add gross(amount), which returns tax(amount) + amount").exits(code);
        run.says(["Done as spelled out", "Unproven"][code as usize]);
    }
}

#[test]
fn a_new_option_may_not_drop_what_its_function_did() {
    let guarded = |head: &str, value: &str| {
        format!("def price({head}):\n    if cups < 0:\n        raise ValueError(cups)\n    return {value}\n")
    };
    let other = "\n\ndef tax(amount):\n    raise ValueError(amount)\n";
    let project = Project::with(&[("shop.py", &(guarded("cups", "cups * 2") + other))]);
    let model = adding_a_tip([
        block("shop.py", "def price(cups, tip=0):\n    return cups * 2 + tip\n"),
        block("shop.py", &guarded("cups, tip=0", "cups * 2 + tip")),
    ]);
    project.ask(&model, SOLVER, "Give price a tip, so that price(2, tip=1) is 5").success();
    assert_eq!(project.read("shop.py"), guarded("cups, tip=0", "cups * 2 + tip") + other);
}

#[test]
fn the_check_finds_where_an_options_lines_go() {
    let source = |head: &str, lines: &str| {
        format!(
            "def label({head}):\r\n    \"\"\"Gives\r\n    a label.\"\"\"\r\n{lines}    text = name + '!'\r\n    return text\r\n"
        )
    };
    let project = Project::with(&[("tags.py", &source("name", ""))]);
    let lines = block("tags.py", "if loud:\n    name = name.upper()\n");
    let model = script([order("edit"), must_give("'A!'"), novelty("option", "loud"), lines]);
    project.ask(&model, SOLVER, "label('a', loud=True) should be 'A!'").success().says("Verified");
    assert_eq!(
        project.read("tags.py"),
        source("name, loud=False", "    if loud:\r\n        name = name.upper()\r\n")
    );
}

#[test]
fn a_check_that_an_ignored_option_would_pass_verifies_nothing() {
    let project = Project::with(&[("shop.py", SHOP), ("README.md", "Call price(3).\n")]);
    let call = say("```py\nprint(price(3, tip=1))\n```");
    let first = [order("add"), novelty("option", "tip"), call, must_give("6")];
    let model = insisting(first, "shop.py", "if tip:\n    pass\n");
    project.ask(&model, SOLVER, "Give price a tip option").exits(1).says("Unproven");
    assert!(model.heard(2).contains("Today `price(3)` gives 6."));
}

#[test]
fn a_new_function_may_catch_an_error_and_joins_the_types_and_the_document() {
    let project = Project::with(&[
        (
            "index.js",
            "const os = require('os')\nfunction read(text) {\n  return JSON.parse(text)\n}\nexports.read = read\n",
        ),
        ("index.d.ts", "export function read(\n  text: string\n): any;\n"),
        ("README.md", "### lib.read(text)\n\nReads it.\n"),
    ]);
    let function = "function fits(text) {\n  try {\n    read(text)\n  } catch (e) {\n    return false\n  }\n  return true\n}\n";
    let model = script([
        order("add"),
        must_give("false"),
        novelty("function", "fits"),
        block("index.js", function),
        block("index.d.ts", "export function fits(text: string): boolean;\n"),
        block("README.md", "### lib.fits(text)\n\nTries it.\n"),
    ]);
    let request = "Add a function so that fits('x') is false, in index.d.ts and README.md too";
    project.ask(&model, SOLVER, request).success().says("Changed 3 files");
    assert!(
        project.read("index.d.ts").ends_with("): any;\n\nexport function fits(text: string): boolean;\n")
    );
    assert_eq!(
        project.read("README.md"),
        "### lib.fits(text)\n\nTries it.\n\n### lib.read(text)\n\nReads it.\n"
    );
}

#[test]
fn a_new_test_never_takes_the_place_of_one_like_it() {
    let test = |title: &str| format!("test('{title}', () => {{\n  assert.ok(price(2));\n}});\n");
    let tests = "const test = require('node:test');\nconst assert = require('node:assert');\n\
                 const { price } = require('./shop');\n\n"
        .to_owned()
        + &test("two cups cost");
    let source = "function price(cups) {\n  return cups * 2;\n}\nexports.price = price;\n";
    let project = Project::with(&[("shop.js", source), ("shop.test.js", &tests), ("package.json", "{}")]);
    let model = script([order("write_test"), block("shop.test.js", &test("some cups cost"))]);
    project.ask(&model, SOLVER, "Add a test of price").success().says("2 passed");
    assert_eq!(project.read("shop.test.js"), format!("{tests}\n{}", test("some cups cost")));
}

#[test]
fn a_member_that_reads_like_a_file_is_not_made() {
    let project = Project::with(&[("a.js", "function home() {\n  return process.env.HOME;\n}\n")]);
    let model = insisting(
        [order("add"), novelty("other", "")],
        "a.js",
        "function home() {\n  return process.env.HOME || process.env.USER;\n}\n",
    );
    project.ask(&model, SOLVER, "Let home also read USER from process.env").exits(1);
    assert!(!project.exists("process.env") && project.read("a.js").contains("env.USER"));
}

#[test]
fn a_new_function_is_exported_as_its_siblings_are_when_the_example_needs_that() {
    let project =
        Project::with(&[("shop/__init__.py", "from shop.till import price\n"), ("shop/till.py", SHOP)]);
    let model = script([
        order("add"),
        must_give("5"),
        novelty("function", "tip"),
        block("shop/till.py", "def tip(amount):\n    return amount // 20\n"),
    ]);
    let request = "Beside tax, add tip, so that shop.tip(100) is 5";
    project.ask(&model, SOLVER, request).success().says("Changed 2 files").says("Verified: `shop.tip(100)`");
    assert_eq!(project.read("shop/__init__.py"), "from shop.till import tip\nfrom shop.till import price\n");
}

#[test]
fn a_feature_over_two_files_is_written_in_steps_and_checked_whole() {
    let project =
        Project::with(&[("shop.py", SHOP), ("README.md", "- `price`: of cups\n- `tax`: a tenth\n")]);
    let model = script([
        order("add"),
        must_give("5"),
        novelty("function", "tip"),
        block("shop.py", "def tip(amount):\n    return amount // 20\n"),
        json_reply(json!({"line": "- `price`: of cups"})),
        block("README.md", "- `tip`: a twentieth\n"),
    ]);
    let request = "Add tip to shop.py, so that tip(100) is 5, and list it in README.md";
    project.ask(&model, SOLVER, request).success().says("Changed 2 files").says("Verified: `tip(100)`");
    assert_eq!(project.read("README.md"), "- `price`: of cups\n- `tip`: a twentieth\n- `tax`: a tenth\n");
}
