//! What the program moves or cuts by itself.

use super::changes::{SHOP, TESTS, shop};
use super::*;

fn delete(name: &str) -> [Response; 2] {
    [json_reply(json!({"is": "order", "do": "delete", "name": name})), json_reply(json!({"for": "action"}))]
}

fn rename(old: &str, new: &str) -> Model {
    script([json_reply(json!({"is": "order", "do": "rename", "old": old, "new": new}))])
}

#[test]
fn a_renamed_module_takes_its_imports_along() {
    let project = shop();
    project
        .ask(&rename("shop.py", "till.py"), SOLVER, "Rename shop.py to till.py")
        .success()
        .says("1 passed");
    assert_eq!(project.read("test_shop.py"), TESTS.replace("from shop", "from till"));
    assert_eq!((project.exists("shop.py"), project.read("till.py")), (false, SHOP.into()));
}

#[test]
fn a_module_stays_if_its_move_would_break_a_test() {
    let project = shop();
    let before = project.snapshot();
    project.ask(&rename("shop.py", "old/shop.py"), SOLVER, "Move shop.py to old/shop.py").exits(1);
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_function_moves_to_a_new_module_with_the_imports_that_it_needs() {
    let source = "import math\nimport os\n\n\ndef tax(amount):\n    return math.floor(amount / 10)\n\n\ndef home():\n    return os.getcwd()\n";
    let project = Project::with(&[("shop.py", source), ("test_shop.py", TESTS)]);
    project.ask(&script([order("refactor")]), SOLVER, "Move tax from shop.py to dues.py").success();
    assert_eq!(
        project.read("dues.py"),
        "import math\n\n\ndef tax(amount):\n    return math.floor(amount / 10)\n"
    );
    assert!(project.read("shop.py").contains("import os\nfrom dues import tax\n\n\ndef home"));
}

#[test]
fn a_function_goes_with_its_own_test_and_its_entry_in_the_documents() {
    let kept = "    def test_price(self):\n        self.assertEqual(price(1), 2)\n";
    let project = Project::with(&[
        ("shop.py", SHOP),
        ("test_shop.py", &format!("{TESTS}\n{kept}")),
        ("api.rst", ".. autofunction:: price\n.. autofunction:: tax\n"),
    ]);
    project.ask(&script(delete("tax")), SOLVER, "Drop tax").success().says("Changed 3 files");
    assert!(!project.read("test_shop.py").contains("tax") && project.read("test_shop.py").ends_with(kept));
    assert_eq!(project.read("api.rst"), ".. autofunction:: price\n");
}

#[test]
fn calls_like_the_one_that_the_model_dropped_go_too() {
    const CLEAN: &str = "function greet() {\n  log('a');\n}\n";
    let source = CLEAN.replace("{\n", "{\n  log('DEBUG a');\n");
    let project = Project::with(&[("a.js", &source), ("b.js", &source)]);
    project.ask(&insisting(delete("DEBUG"), "a.js", CLEAN), SOLVER, "Take the DEBUG logs out").success();
    assert_eq!([project.read("a.js"), project.read("b.js")], [CLEAN; 2]);
}

#[test]
fn an_option_goes_with_its_variable_its_rows_and_its_constant_but_history_stays() {
    let source = |constant: &str, comment: &str, lines: &str| {
        format!(
            "var os = require('os');\n{constant}/**\n{comment} */\nfunction show(text, options) {{\n{lines}  return text;\n}}\n"
        )
    };
    let lines = "  var spaced = options.spaced;\n  if (spaced) {\n    text += GAP;\n  }\n";
    let project = Project::with(&[
        ("a.js", &source("var GAP = ' ';\n", " * @param [options.spaced]\n", lines)),
        ("Readme.md", "| other | Stays |\n| spaced | Adds a gap |\n\nshow(1, {spaced: 1});\n// 1\n"),
        ("History.md", "* add spaced\n"),
    ]);
    project
        .ask(&script(delete("spaced")), SOLVER, "Drop spaced, from the Readme too. Leave History.md")
        .success();
    assert_eq!(project.read("a.js"), source("", "", ""));
    assert_eq!(
        [project.read("Readme.md"), project.read("History.md")],
        ["| other | Stays |\n", "* add spaced\n"]
    );
}

#[test]
fn the_program_renames_and_deletes_by_itself() {
    let project = shop();
    let rename = json_reply(json!({"is": "order", "do": "rename", "old": "tax", "new": "levy"}));
    project.ask(&script([rename]), SOLVER, "Rename tax to levy").success().says("1 passed");
    let delete = json_reply(json!({"is": "order", "do": "delete", "name": "price"}));
    project.ask(&script([delete, json_reply(json!({"for": "action"}))]), SOLVER, "Drop price").success();
    assert_eq!(project.read("shop.py").trim_start(), "def levy(amount):\n    return amount // 10\n");
}

#[test]
fn an_option_is_removed_with_its_branch_and_its_section() {
    let branch = "\n  if (options.iced) {\n    name += ' on ice';\n  }\n";
    let source = format!("function label(options) {{\n  let name = 'tea';\n{branch}\n  return name;\n}}\n");
    let (kept, section) = ("# Options\n\n## size\n\nIn cups.\n", "\n## iced\n\nCold.\n");
    let project = Project::with(&[("a.js", &source), ("README.md", &format!("{kept}{section}\n## hot\n"))]);
    let delete = json_reply(json!({"is": "order", "do": "delete", "name": "iced"}));
    let model = script([delete, json_reply(json!({"for": "action"}))]);
    project.ask(&model, SOLVER, "Drop the iced option, from the README too").success();
    assert_eq!(project.read("a.js"), source.replace(branch, ""));
    assert_eq!(project.read("README.md"), format!("{kept}\n## hot\n"));
}

#[test]
fn an_alias_is_removed_with_its_import() {
    let index = "from shop import price\nfrom shop import price as cost\n";
    let project = Project::with(&[("shop.py", SHOP), ("api.py", index)]);
    let delete = json_reply(json!({"is": "order", "do": "delete", "name": "cost"}));
    project.ask(&script([delete, json_reply(json!({"for": "action"}))]), SOLVER, "Drop cost").success();
    assert_eq!(project.read("api.py"), "from shop import price\n");
}
