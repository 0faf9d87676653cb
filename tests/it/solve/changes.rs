//! Changes: exit 0 needs evidence, and only the chosen attempt reaches the user's files.

use super::*;

pub const SHOP: &str =
    "def price(cups):\n    return cups * 2\n\n\ndef tax(amount):\n    return amount // 10\n";
pub const TESTS: &str = "import unittest\nfrom shop import *\n\n\nclass Shop(unittest.TestCase):\n    \
                     def test_tax(self):\n        self.assertEqual(tax(50), 5)\n";
const REPORT: &str = "price(2) gives 4, but it should be 6.";
const RIGHT: &str = "def price(cups):\n    return cups * 3\n";

pub fn shop() -> Project {
    Project::with(&[("shop.py", SHOP), ("test_shop.py", TESTS)])
}

fn last_frame(run: &Run) -> Value {
    serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap()
}

#[test]
fn a_fix_is_verified_by_the_reports_own_example() {
    let project = shop();
    let wrong = block("shop.py", "def price(cups):\n    return cups * 4\n");
    let model = Model::script([order("fix"), must_give("6"), wrong, plan(), block("shop.py", RIGHT)]);
    let run = project.ask(&model, &[SOLVER, &["--json"]].concat(), REPORT).success();
    assert_eq!(project.read("shop.py"), SHOP.replace("* 2", "* 3"));
    let evidence = &last_frame(&run)["evidence"];
    let seen = ["ending", "check", "before", "after"].map(|field| evidence[field].as_str().unwrap());
    assert_eq!(seen, ["verified", "price(2)", "gives 4", "gives 6"]);
    assert!(model.heard(2).contains("cups = 2") && model.heard(3).contains("must give 6, but gives 8"));
    assert_eq!(project.sh("ls -A . ../tmp"), ".:\nshop.py\ntest_shop.py\n\n../tmp:\n");
}

#[test]
fn an_attempt_that_mends_nothing_cheats_or_breaks_a_test_leaves_the_files_untouched() {
    for (code, fault) in [
        ("def price(cups):\n    return cups + cups\n", "must give 6, but gives 4"),
        (
            "def price(cups):\n    if cups == 2:\n        return 6\n    return cups * 2\n",
            "special-cases the example",
        ),
        ("def price(cups):\n    return cups + 4\n", "a test breaks"),
    ] {
        let project = shop();
        project.write("test_shop.py", format!("{TESTS}        self.assertEqual(price(0), 0)\n"));
        let before = project.snapshot();
        let run =
            project.ask(&insisting([order("fix"), must_give("6")], "shop.py", code), SOLVER, REPORT).exits(1);
        let run = run
            .says(fault)
            .says("from shop import price\nprice(2)  # must give 6")
            .says("The likely place: shop.py:1-");
        assert!(
            run.stderr.ends_with("Failed: 1 attempt did not pass, so your files are untouched.\n"),
            "{run:?}"
        );
        assert_eq!(project.snapshot(), before);
    }
}

#[test]
fn swallowing_the_reported_error_is_no_fix() {
    let project = Project::with(&[("shop.py", "def price(cups):\n    return cups * RATE\n")]);
    let code = "def price(cups):\n    try:\n        return cups * RATE\n    except NameError:\n        return None\n";
    let model = insisting([order("fix"), must_give("NameError")], "shop.py", code);
    project.ask(&model, SOLVER, "price(2) crashes with a NameError").exits(1).says("only swallows the error");
}

#[test]
fn a_change_that_no_check_shows_stays_but_is_unproven() {
    let project = shop();
    let beside_the_point = || say("```py\nprint(price(0))\n```");
    let model = insisting(
        [order("fix"), beside_the_point(), beside_the_point(), beside_the_point()],
        "shop.py",
        RIGHT,
    );
    let run = project
        .ask(&model, &[SOLVER, &["--json"]].concat(), "Cups are too cheap in price.")
        .exits(1)
        .says("--undo");
    assert_eq!(
        (&last_frame(&run)["type"], &last_frame(&run)["evidence"]["ending"]),
        (&json!("error"), &json!("unproven"))
    );
    assert!(project.read("shop.py").contains("* 3"));
}

#[test]
fn logic_that_was_taken_for_a_spelled_out_edit_still_needs_a_check() {
    let project = shop();
    let check = say("```py\nfrom your_module import price\nprint(price(1))\n```");
    let model = Model::script([order("edit"), block("shop.py", RIGHT), check, must_give("3")]);
    project
        .ask(&model, SOLVER, "Make price a third dearer per cup")
        .success()
        .says("Verified: the model's check");
    assert_eq!(
        model.requests()[2]["messages"].as_array().unwrap().len(),
        model.requests()[1]["messages"].as_array().unwrap().len()
    );
}

#[test]
fn a_spelled_out_edit_takes_two_replies_and_drops_no_other_line() {
    let settings = "debug = no\ntimeout = 30\nretries = 3\n";
    let project = Project::with(&[("app.ini", settings)]);
    let model = insisting(
        [order("edit")],
        "app.ini",
        "<<<<<<< SEARCH\ndebug = no\ntimeout = 30\n=======\ntimeout = 90\n>>>>>>> REPLACE\n",
    );
    project.ask(&model, SOLVER, "Set timeout to 90 in app.ini").exits(1).says("must stay: debug = no");
    let model = Model::script([order("edit"), block("app.ini", "timeout = 90\n")]);
    project.ask(&model, SOLVER, "Set timeout to 90 in app.ini").success().says("Done as spelled out");
    assert_eq!(project.read("app.ini"), settings.replace("30", "90"));
}

#[test]
fn a_reply_for_two_files_lands_whole() {
    let project = Project::with(&[("a.ini", "port = 1\n"), ("b.ini", "port = 1\n")]);
    let aside = "That is the first of the two. ".repeat(4);
    let reply = say(&format!("a.ini\n```ini\nport = 2\n```\n{aside}\nb.ini\n```ini\nport = 2\n```"));
    project.ask(&Model::script([order("edit"), reply]), SOLVER, "Set port to 2 in a.ini and b.ini").success();
    assert_eq!(project.read("a.ini") + &project.read("b.ini"), "port = 2\nport = 2\n");
}

pub fn novelty(kind: &str, name: &str) -> Response {
    json_reply(json!({"new": kind, "name": name, "export": false}))
}

#[test]
fn a_new_function_is_exported_as_its_siblings_are_when_the_example_needs_that() {
    let project =
        Project::with(&[("shop/__init__.py", "from shop.till import price\n"), ("shop/till.py", SHOP)]);
    let model = Model::script([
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
    let model = Model::script([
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

#[test]
fn a_long_function_is_mended_by_one_line() {
    let steps: String = (0..30).map(|step| format!("    total += step_{step} if False else 0\n")).collect();
    let source = format!("def price(cups):\n    total = cups * 2\n{steps}    return total\n");
    let project = Project::with(&[("shop.py", &source)]);
    let line = json_reply(json!({"line": "total = cups * 2"}));
    let model = Model::script([order("fix"), must_give("6"), line, block("shop.py", "total = cups * 3\n")]);
    project.ask(&model, SOLVER, REPORT).success().says("Verified");
    assert_eq!(project.read("shop.py"), source.replace("* 2", "* 3"));
}

#[test]
fn a_report_that_was_taken_for_a_question_is_mended_only_if_a_run_bears_it_out() {
    let explain = || json_reply(json!({"is": "question", "do": "explain"}));
    let second_thought = |kind: &str| json_reply(json!({"is": kind}));
    let project = shop();
    let model = Model::script([explain(), second_thought("explain"), say("It doubles them.")]);
    project
        .ask(&model, SOLVER, "Explain why price(2) gives 4")
        .success()
        .says("a run of `price(2)`: It gives 4");
    assert_eq!(project.read("shop.py"), SHOP);
    let model = insisting([explain(), second_thought("report")], "shop.py", RIGHT);
    project.ask(&model, SOLVER, "The price feels low.").exits(1).says("which I could not reproduce");
    assert_eq!(project.read("shop.py"), SHOP);
    let model = Model::script([explain(), second_thought("report"), must_give("6"), block("shop.py", RIGHT)]);
    project.ask(&model, SOLVER, REPORT).success().says("Verified");
}

#[test]
fn a_refactoring_of_code_that_the_request_does_not_name_is_unproven() {
    for (request, code) in [("Tidy tax", 0), ("The amount is wrong for large orders", 1)] {
        let tidied = block("shop.py", "def tax(amount):\n    tenth = amount // 10\n    return tenth\n");
        shop()
            .ask(
                &Model::script([order("refactor"), about("restructuring"), novelty("other", ""), tidied]),
                SOLVER,
                request,
            )
            .exits(code);
    }
}

#[test]
fn the_lines_that_a_helper_takes_over_give_way_to_its_call() {
    let check = "    if amount < 0:\n        raise ValueError(amount)\n";
    let source = SHOP.replace("    return amount", &format!("{check}    return amount"));
    let project = Project::with(&[("shop.py", &source), ("test_shop.py", TESTS)]);
    let helper = format!("def _check(amount):\n{check}");
    let model = Model::script([
        order("refactor"),
        novelty("function", "_check"),
        block("shop.py", &helper),
        block("shop.py", "_check(amount)\n"),
    ]);
    project.ask(&model, SOLVER, "Move the check in tax into a helper _check").success();
    let after = project.read("shop.py");
    assert!(
        after.contains(&helper) && after.contains("def tax(amount):\n    _check(amount)\n    return"),
        "{after}"
    );
}

#[test]
fn a_new_test_may_not_bring_its_own_copy_of_what_it_tests() {
    let copy = "def price(cups):\n    return 7\n\n\ndef test_price():\n    assert price(1) == 7\n";
    shop()
        .ask(&insisting([order("write_test")], "test_shop.py", copy), SOLVER, "Test price")
        .exits(1)
        .says("its own price");
}

#[test]
fn a_value_is_changed_where_it_is_defined() {
    let files = [
        ("setup.py", "import about\n\nprint(about.NUMBER, 'package version')\n"),
        ("about.py", "NUMBER = '1.0'\n"),
    ];
    let project = Project::with(&files);
    let model = insisting([order("edit")], "setup.py", "import about\n\nprint('2.0', 'package version')\n");
    project.ask(&model, SOLVER, "Bump the package version to 2.0").exits(1).says("NUMBER is lost");
    assert_eq!(project.read("setup.py"), files[0].1);
}

#[test]
fn a_commit_needs_two_looks_and_takes_only_the_tasks_files() {
    for (confirms, log) in [("do not commit", "start\n"), ("commit", "Set it\nstart\n")] {
        let project = Project::with(&[("a.ini", "port = 1\n")]);
        project.sh("git init -q && git add . && git commit -qm start && echo mine > b && git add b");
        let model = Model::script([
            json_reply(json!({"is": "order", "do": "edit", "commit": true})),
            block("a.ini", "port = 2\n"),
            json_reply(json!({"it says": confirms})),
            json_reply(json!({"message": "Set it"})),
        ]);
        project.ask(&model, SOLVER, "Set port to 2 in a.ini").success();
        assert!(!model.requests()[2]["messages"].to_string().contains("Request: Set port"));
        assert_eq!(project.sh("git log --format=%s; git diff --cached --name-only"), format!("{log}b\n"));
    }
}

#[test]
fn the_program_renames_and_deletes_by_itself() {
    let project = shop();
    let rename = json_reply(json!({"is": "order", "do": "rename", "old": "tax", "new": "levy"}));
    project.ask(&Model::script([rename]), SOLVER, "Rename tax to levy").success().says("1 passed");
    let delete = json_reply(json!({"is": "order", "do": "delete", "name": "price"}));
    project
        .ask(&Model::script([delete, json_reply(json!({"for": "action"}))]), SOLVER, "Drop price")
        .success();
    assert_eq!(project.read("shop.py").trim_start(), "def levy(amount):\n    return amount // 10\n");
}

#[test]
fn a_new_test_must_run() {
    let project = Project::with(&[("shop.py", SHOP), ("test_shop.py", &TESTS.replace('*', "tax"))]);
    let test = |value: u8| {
        block(
            "test_shop.py",
            &format!(
                "class Shop(unittest.TestCase):\n    def test_price(self):\n        assert price(1) == {value}\n"
            ),
        )
    };
    project
        .ask(&Model::script([order("write_test"), test(7), test(2)]), SOLVER, "Test price")
        .success()
        .says("2 passed");
    assert!(project.read("test_shop.py").contains("from shop import price\n"));
}

#[test]
fn a_check_needs_consent_and_without_it_nothing_is_proven() {
    let project = shop();
    let model = Model::script([order("fix"), block("shop.py", RIGHT)]);
    project
        .ask(&model, &["--assist", "on", "--allow-tool", "edit_file"], REPORT)
        .exits(1)
        .says("Unproven: a check needs consent");
}

#[test]
fn a_save_by_the_user_during_the_attempts_is_kept() {
    let project = shop();
    let (path, mut step) = (project.path("shop.py"), 0);
    let model = Model::answering(move |_| {
        step += 1;
        match step {
            1 => order("fix"),
            2 => must_give("6"),
            _ => {
                std::fs::write(&path, format!("{SHOP}# mine\n")).unwrap();
                block("shop.py", RIGHT)
            }
        }
    });
    project.ask(&model, SOLVER, REPORT).success();
    assert_eq!(project.read("shop.py"), SHOP.replace("* 2", "* 3") + "# mine\n");
}

#[test]
fn an_edit_leaves_by_the_output_schema() {
    let project =
        Project::with(&[("a.ini", "port = 1\n"), ("s.json", r#"{"type": "object", "required": ["ok"]}"#)]);
    for (document, code) in [(json!({"no": true}), 1), (json!({"ok": true}), 0)] {
        project.write("a.ini", "port = 1\n");
        let model = Model::script([order("edit"), block("a.ini", "port = 2\n"), json_reply(document)]);
        let run = project
            .ask(&model, &[SOLVER, &["--output-schema", "s.json"]].concat(), "Set port to 2 in a.ini")
            .exits(code);
        assert_eq!(run.stdout.contains("\"ok\""), code == 0);
    }
}

#[test]
fn a_stronger_model_gets_the_reproduction_and_the_place() {
    let mut replies = vec![order("fix"), must_give("6")].into_iter();
    let model = Model::answering(move |request| match request["model"] == "big" {
        true => say("I would triple it."),
        false => replies.next().unwrap_or_else(|| block("shop.py", "def price(cups):\n    return 1\n")),
    });
    let flags = [SOLVER, &["--stronger-model", "big", "--budget", "0"]].concat();
    shop().ask(&model, &flags, REPORT).success().says("I would triple it.");
    assert_eq!(model.requests().len(), 4);
    assert!(model.heard(3).contains("price(2)  # must give 6") && model.heard(3).contains("shop.py:1-"));
}

#[test]
fn a_javascript_example_is_looked_up_in_the_package() {
    let module = "module.exports = function (cups) {\n  return rate() * cups;\n};\n\nfunction rate() {\n  return 2;\n}\n";
    let project = Project::with(&[("package.json", r#"{"name": "cup-price"}"#), ("index.js", module)]);
    let model = Model::script([
        order("fix"),
        must_give("6"),
        block("index.js", "function rate() {\n  return 3;\n}\n"),
    ]);
    project
        .ask(&model, SOLVER, "cupPrice(2) should be 6, see index.js")
        .success()
        .says("Verified: `cupPrice(2)`");
}

#[test]
fn the_function_that_made_the_wrong_value_is_shown_before_those_that_passed_it_on() {
    let filler = "# The labels of the shop.\n".repeat(20);
    let source = format!(
        "{filler}\n\ndef label(text):\n    chosen = tidy(text)\n    return chosen\n\n\n\
         def tidy(text):\n    kept = text.lstrip()\n    return kept\n"
    );
    let project = Project::with(&[("shop.py", &source)]);
    let copy = "def label(text):\n    chosen = tidy(text)\n    return chosen\n";
    let model = insisting([order("add"), must_give("'tea'")], "shop.py", copy);
    project.ask(&model, SOLVER, "label(' tea ') should give 'tea'").exits(1);
    let blames_tidy = |at: usize| model.heard(at).contains("kept = 'tea ', and it returns 'tea '");
    assert!((2..6).any(blames_tidy));
}

#[test]
fn a_fix_loses_the_guards_that_it_does_not_need() {
    let project = shop();
    let habit = "    if not isinstance(cups, int):\n        raise TypeError(cups)\n";
    let needed = "    if cups < 0:\n        raise ValueError(cups)\n";
    let reply = block("shop.py", &format!("def price(cups):\n{habit}{needed}    return cups * 2\n"));
    project
        .ask(
            &Model::script([order("fix"), must_give("ValueError"), reply]),
            SOLVER,
            "price(-1) must raise ValueError",
        )
        .success()
        .says("failed before and raises ValueError: -1 now");
    assert_eq!(project.read("shop.py"), SHOP.replace("(cups):\n", &format!("(cups):\n{needed}")));
}

#[test]
fn what_a_reply_invents_after_the_function_is_left_out() {
    let project = shop();
    let reply = block("shop.py", &format!("{RIGHT}\n\ndef tax(amount):\n    return 0\n"));
    project.ask(&Model::script([order("fix"), must_give("6"), reply]), SOLVER, REPORT).success();
    assert_eq!(project.read("shop.py"), SHOP.replace("* 2", "* 3"));
}

#[test]
fn a_new_version_is_an_edit_even_when_the_model_would_push() {
    let project = Project::with(&[("lib/VERSION", "1.0.0\n"), ("notes.txt", "Sube la mesa.\n")]);
    project.sh("git init -q && git add . && git commit -qm start");
    let model = Model::script([
        json_reply(json!({"is": "order", "do": "run", "command": "git push", "commit": true})),
        json_reply(json!({"for": "action"})),
        block("lib/VERSION", "1.1.0\n"),
        json_reply(json!({"it says": "commit"})),
        json_reply(json!({"message": "Release"})),
    ]);
    project.ask(&model, SOLVER, "Sube a 1.1.0 y haz commit").success().says("committed");
    assert_eq!(project.sh("git show HEAD:lib/VERSION"), "1.1.0\n");
}

#[test]
fn a_way_to_a_json_key_is_not_written_as_a_key() {
    let settings = "{\n  \"server\": {\n    \"port\": 1\n  }\n}\n";
    let project = Project::with(&[("a.json", settings)]);
    let model = insisting([order("edit")], "a.json", "\"server.port\": 2\n");
    project.ask(&model, SOLVER, "Set server.port to 2 in a.json").exits(1).says("is a new key");
    assert_eq!(project.read("a.json"), settings);
}

#[test]
fn an_option_is_removed_with_its_branch_and_its_section() {
    let branch = "\n  if (options.iced) {\n    name += ' on ice';\n  }\n";
    let source = format!("function label(options) {{\n  let name = 'tea';\n{branch}\n  return name;\n}}\n");
    let (kept, section) = ("# Options\n\n## size\n\nIn cups.\n", "\n## iced\n\nCold.\n");
    let project = Project::with(&[("a.js", &source), ("README.md", &format!("{kept}{section}\n## hot\n"))]);
    let delete = json_reply(json!({"is": "order", "do": "delete", "name": "iced"}));
    let model = Model::script([delete, json_reply(json!({"for": "action"}))]);
    project.ask(&model, SOLVER, "Drop the iced option, from the README too").success();
    assert_eq!(project.read("a.js"), source.replace(branch, ""));
    assert_eq!(project.read("README.md"), format!("{kept}\n## hot\n"));
}

#[test]
fn a_phrase_is_replaced_throughout_its_file_and_nothing_else_changes() {
    let source =
        "def price(cups):\n    \"\"\"Says too few.\"\"\"\n    if cups <= 0:\n        return 'too few'\n";
    let project = Project::with(&[("shop.py", source)]);
    let reply = json_reply(json!({"it says": "replace"}));
    project.ask(&Model::script([order("edit"), reply]), SOLVER, "Reword 'too few' to 'no cups'").success();
    assert_eq!(project.read("shop.py"), source.replace("too few", "no cups"));
}

#[test]
fn an_alias_is_removed_with_its_import() {
    let index = "from shop import price\nfrom shop import price as cost\n";
    let project = Project::with(&[("shop.py", SHOP), ("api.py", index)]);
    let delete = json_reply(json!({"is": "order", "do": "delete", "name": "cost"}));
    project
        .ask(&Model::script([delete, json_reply(json!({"for": "action"}))]), SOLVER, "Drop cost")
        .success();
    assert_eq!(project.read("api.py"), "from shop import price\n");
}

#[test]
fn a_test_of_given_values_joins_the_class_of_the_others() {
    let project = shop();
    project
        .ask(&Model::script([order("write_test"), must_give("4")]), SOLVER, "Test that price(2) is 4")
        .success();
    let method = "\n    def test_price_example(self):\n        assert price(2) == 4\n";
    assert_eq!(project.read("test_shop.py"), format!("{TESTS}{method}"));
}

#[cfg(feature = "office")]
#[test]
fn a_table_is_not_renamed_to_a_workbook() {
    let project = Project::with(&[("a.csv", "x\n1\n")]);
    let rename = json_reply(json!({"is": "order", "do": "rename", "old": "a.csv", "new": "a.xlsx"}));
    project
        .ask(&Model::script([rename, say("{}"), say("{}")]), SOLVER, "Save a.csv as a.xlsx")
        .exits(1)
        .says("was not made");
    assert_eq!(project.read("a.csv"), "x\n1\n");
}

#[test]
fn a_function_written_from_its_head_only_lends_the_old_one_what_it_lacks() {
    let filler = "# The stock of the shop.\n".repeat(20);
    let old = "    def put(self, name, count):\n        if count is None:\n            return\n        \
               if name in self.counts:\n            self.changes += 1\n        else:\n            \
               self.counts[name] = count\n";
    let source = format!(
        "{filler}class Stock:\n    def __init__(self):\n        self.counts, self.changes = {{}}, 0\n\n{old}\n    \
         def count_of(self, name):\n        return self.counts[name]\n"
    );
    let project = Project::with(&[("shop.py", &source)]);
    let mut first = [order("fix"), must_give("7")].into_iter();
    let model = Model::answering(move |request| {
        let is_afresh = request.to_string().contains("so that it is right");
        let fresh = "def put(self, name, count):\n    self.counts[name] = count\n";
        first.next().unwrap_or_else(|| if is_afresh { block("shop.py", fresh) } else { plan() })
    });
    let report = "s = Stock(); s.put('tea', 5); s.put('tea', 7)\ns.count_of('tea')  # expected 7, got 5";
    project.ask(&model, SOLVER, report).success().says("Verified");
    assert!(model.heard(2).contains("At the end of Stock.put: name = 'tea', count = 7"));
    let grafted = format!("{old}        self.counts[name] = count\n");
    assert_eq!(project.read("shop.py"), source.replace(old, &grafted));
}

#[test]
fn a_mapping_in_the_report_is_the_right_value_where_the_call_gives_none() {
    let project = Project::with(&[("shop.py", "def prices(cups):\n    {'tea': cups * 3}\n")]);
    let fix = block("shop.py", "def prices(cups):\n    return {'tea': cups * 3}\n");
    let model = Model::script([order("fix"), must_give("a table"), must_give("{'tea': 6}"), fix]);
    project.ask(&model, SOLVER, "prices(2) is None, and should be {'tea': 6}").success().says("Verified");
    assert!(model.heard(2).contains("is that: {'tea': 6}? If none"));
}

#[test]
fn a_test_file_that_does_not_load_is_no_reproduction_of_a_report() {
    let project =
        Project::with(&[("shop.py", SHOP), ("test_labels.py", "import unittest, printer_driver\n")]);
    let model = insisting([order("fix")], "shop.py", "");
    let ran = project.ask(&model, SOLVER, "The price of cups is too low").exits(1);
    assert!(!ran.stderr.contains("Reproduced"), "{}", ran.stderr);
}

fn about(subject: &str) -> Response {
    json_reply(json!({"it is about": subject}))
}

#[test]
fn a_report_that_was_taken_for_a_refactoring_gets_its_check() {
    let model = Model::script([order("refactor"), about("bug"), must_give("6"), block("shop.py", RIGHT)]);
    shop().ask(&model, SOLVER, REPORT).success().says("Verified: `price(2)`");
    assert!(!model.requests()[1].to_string().contains(r#"\"do\":\"refactor"#));
}

#[test]
fn a_helper_gets_the_old_lines_and_not_the_models_copy_of_them() {
    let old = "    if amount < 0:\n        amount = 0\n    if amount > 900:\n        amount = 900\n";
    let source = SHOP.replace("    return amount", &format!("{old}    return amount"));
    let project = Project::with(&[("shop.py", &source), ("test_shop.py", TESTS)]);
    let copy = format!("def _clamp(amount):\n{}    return amount\n", old.replace("= 900", "= 90"));
    let model = Model::script([
        order("refactor"),
        novelty("function", "_clamp"),
        block("shop.py", &copy),
        block("shop.py", "amount = _clamp(amount)\n"),
    ]);
    project.ask(&model, SOLVER, "Move the limits in tax into a helper _clamp").success();
    let after = project.read("shop.py");
    assert!(after.contains(&format!("def _clamp(amount):\n{old}    return amount\n")), "{after}");
}

#[test]
fn a_new_test_must_pass_the_option_that_it_is_for() {
    let project = Project::with(&[("shop.py", "def price(cups, large=False):\n    return cups * 2\n")]);
    let model =
        insisting([order("write_test")], "test_shop.py", "def test_price():\n    assert price(1) == 2\n");
    project.ask(&model, SOLVER, "Test price with large=True").exits(1).says("does not pass large");
}
