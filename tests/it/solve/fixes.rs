//! A fault: its reproduction, its place, and the attempts that count.

use super::changes::{REPORT, RIGHT, SHOP, TESTS, last_frame, shop};
use super::*;

#[test]
fn a_fix_is_verified_by_the_reports_own_example() {
    let project = shop();
    let wrong = block("shop.py", "def price(cups):\n    return cups * 4\n");
    let model = script([order("fix"), must_give("6"), wrong, plan(), block("shop.py", RIGHT)]);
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
fn a_long_function_is_mended_by_one_line() {
    let steps: String = (0..30).map(|step| format!("    total += step_{step} if False else 0\n")).collect();
    let source = format!("def price(cups):\n    total = cups * 2\n{steps}    return total\n");
    let project = Project::with(&[("shop.py", &source)]);
    let line = json_reply(json!({"line": "total = cups * 2"}));
    let model = script([order("fix"), must_give("6"), line, block("shop.py", "total = cups * 3\n")]);
    project.ask(&model, SOLVER, REPORT).success().says("Verified");
    assert_eq!(project.read("shop.py"), source.replace("* 2", "* 3"));
}

#[test]
fn a_report_that_was_taken_for_a_question_is_mended_only_if_a_run_bears_it_out() {
    let explain = || json_reply(json!({"is": "question", "do": "explain"}));
    let second_thought = |kind: &str| json_reply(json!({"is": kind}));
    let project = shop();
    let model = script([explain(), second_thought("explain"), say("It doubles them.")]);
    project
        .ask(&model, SOLVER, "Explain why price(2) gives 4")
        .success()
        .says("a run of `price(2)`: It gives 4");
    assert_eq!(project.read("shop.py"), SHOP);
    let model = insisting([explain(), second_thought("report")], "shop.py", RIGHT);
    project.ask(&model, SOLVER, "The price feels low.").exits(1).says("which I could not reproduce");
    assert_eq!(project.read("shop.py"), SHOP);
    let model = script([explain(), second_thought("report"), must_give("6"), block("shop.py", RIGHT)]);
    project.ask(&model, SOLVER, REPORT).success().says("Verified");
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
    let model =
        script([order("fix"), must_give("6"), block("index.js", "function rate() {\n  return 3;\n}\n")]);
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
            &script([order("fix"), must_give("ValueError"), reply]),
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
    project.ask(&script([order("fix"), must_give("6"), reply]), SOLVER, REPORT).success();
    assert_eq!(project.read("shop.py"), SHOP.replace("* 2", "* 3"));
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
    let model = script([order("fix"), must_give("a table"), must_give("{'tea': 6}"), fix]);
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

#[test]
fn a_change_without_a_check_may_use_no_name_that_nothing_defines() {
    let source = "def price(cups):\n    return cups * 2\n\n\ndef tax():\n    return rate\n";
    let project = Project::with(&[("shop.py", source)]);
    let ask =
        |code| project.ask(&insisting([order("fix")], "shop.py", code), SOLVER, "price is wrong for refunds");
    ask("def price(cups):\n    return cups * cost\n").exits(1).says("cost is not defined");
    assert_eq!(project.read("shop.py"), source);
    ask("def price(cups):\n    return abs(cups) * 2\n").exits(1).says("Unproven");
    assert_eq!(project.read("shop.py"), source.replace("cups * 2", "abs(cups) * 2"));
}

#[test]
fn a_suite_that_never_passed_is_not_called_no_worse() {
    let project = Project::with(&[("a.ini", "port = 1\n"), ("Makefile", "test:\n\tfalse\n")]);
    let model = script([order("edit"), block("a.ini", "port = 2\n")]);
    let run = project.ask(&model, SOLVER, "Set port to 2 in a.ini").success();
    run.says("no test passed before either").never_says("no worse");
}
