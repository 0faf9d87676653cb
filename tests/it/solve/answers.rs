//! Questions: they change nothing, and a figure comes from a look-up.

use super::*;

const SALES: &str = "city,amount\nLyon,10.10\nParis,1200.20\nLyon,0.20\n";

fn question(choice: &str) -> Response {
    json_reply(json!({"is": "question", "do": choice}))
}

fn sum_for_lyon() -> Response {
    json_reply(json!({"where": {"city": "lyon"}, "compute": "sum", "of": "amount"}))
}

#[test]
fn code_or_a_command_in_an_explanation_is_only_shown() {
    let project = Project::with(&[("logs/a.log", "kept"), ("app.py", "def logs():\n    return 1\n")]);
    let before = project.snapshot();
    let model = script([question("explain"), say("```sh\nrm -rf logs\n```\napp.py\n```py\ndef logs(:\n```")]);
    project
        .ask(&model, SOLVER, "How do I delete the logs folder?")
        .success()
        .says("rm -rf logs")
        .says("Answered: from");
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_second_look_turns_a_doubtful_order_into_a_question() {
    let project = Project::with(&[("logs/a.log", "kept")]);
    let model = script([
        json_reply(json!({"is": "order", "do": "delete", "name": "logs"})),
        json_reply(json!({"for": "information"})),
        json_reply(json!({"is": "order", "do": "delete", "name": "logs"})),
        say("With rm -r logs."),
    ]);
    project.ask(&model, SOLVER, "how do i delete logs").success().says("With rm -r logs.");
    assert_eq!(project.read("logs/a.log"), "kept");
}

#[test]
fn a_command_for_a_question_cannot_change_a_file() {
    let project = Project::with(&[("a.txt", "kept")]);
    let look = json_reply(json!({"is": "question", "do": "look", "command": "rm a.txt"}));
    project.ask(&script([look, say("UNKNOWN")]), SOLVER, "Is it big?").exits(1).says("I could not find out");
    assert_eq!(project.read("a.txt"), "kept");
}

#[test]
fn a_figure_that_nothing_holds_is_not_given() {
    let project = Project::with(&[("limits.py", "RETRIES = 3\n")]);
    let ask =
        |answer: &str| project.ask(&script([question("explain"), say(answer)]), SOLVER, "How many retries?");
    ask("It retries 5 times.").exits(1).says("I could not find out").never_says("5 times");
    ask("It retries 3 times.").success().says("3 times.\n\n(limits.py:1-1");
}

#[test]
fn the_program_sums_a_table_however_it_was_saved() {
    for (name, table) in [
        ("sales.csv", SALES),
        (
            "sales.csv",
            "\u{FEFF}Sales of May\r\n\r\ncity;amount\r\nLYON;10,10 €\r\nParis;1 200,20 €\r\n;\r\nLyon;0,20 €\r\n",
        ),
        (
            "sales.json",
            r#"[{"city": "Lyon", "amount": 10.1}, {"city": "Nice"}, {"city": "Lyon", "amount": 0.2}]"#,
        ),
    ] {
        let model = script([question("table"), sum_for_lyon(), say("Lyon sold 11.")]);
        let run = Project::with(&[(name, table)]).ask(&model, SOLVER, "What did Lyon sell?").success();
        assert_eq!(run.stdout, format!("sum of amount where city is lyon in {name}: 10.3\n"));
    }
}

#[test]
fn a_table_that_can_be_read_in_two_ways_gives_no_figure() {
    let model = script([question("table"), sum_for_lyon(), sum_for_lyon()]);
    let project = Project::with(&[("sales.csv", "city;amount\nLyon;1,200\n")]);
    project.ask(&model, SOLVER, "What did Lyon sell?").exits(1).says("may mark decimals or thousands");
}

#[test]
fn uses_are_listed_by_the_program() {
    let project = Project::with(&[("a.py", "def pay():\n    pass\n\n\ndef order():\n    pay()\n")]);
    let model =
        script([json_reply(json!({"is": "question", "do": "uses", "name": "pay"})), say("Only order.")]);
    project
        .ask(&model, SOLVER, "谁调用了 pay？")
        .success()
        .says("Only order.")
        .says("a.py:6 in order: pay()");
}

#[test]
fn piped_text_gives_only_the_answer_on_stdout() {
    let model = script([order("explain"), say("Mend the total")]);
    let run = run_with_input(
        Project::new().agent(&model).args(SOLVER).arg("Write a commit message"),
        b"+total = 0\n",
    );
    assert_eq!(run.success().says("Answered: from stdin.").stdout, "Mend the total\n");
    assert!(model.heard(1).contains("+total = 0"));
}

#[test]
fn matching_lines_are_collected_into_a_file() {
    let project = Project::with(&[("a.c", "// TODO: free it\n"), ("b.c", "int todo;\n// TODO: lock\n")]);
    let collect = json_reply(json!({"is": "order", "do": "collect", "file": "T.md"}));
    let model = script([collect, json_reply(json!({"search for": "TODO"}))]);
    project.ask(&model, SOLVER, "List the TODOs in T.md").success();
    assert_eq!(project.read("T.md"), "- a.c:1: // TODO: free it\n- b.c:2: // TODO: lock\n");
}

#[cfg(feature = "office")]
#[test]
fn a_workbook_from_the_models_own_script_is_unproven() {
    for (command, ending) in
        [("import sales.csv\nheader\nsave out.xlsx", "nothing checked"), ("import sales.csv", "was not made")]
    {
        let project = Project::with(&[("sales.csv", SALES)]);
        let model = script([
            json_reply(json!({"is": "order", "do": "create", "file": "out.xlsx"})),
            json_reply(json!({"sheet": "Sheet1", "wants": "format"})),
            json_reply(json!({"name": "excel_command", "arguments": {"command": command}})),
            json_reply(json!({"name": "done"})),
        ]);
        project.ask(&model, SOLVER, "Turn sales.csv into out.xlsx").exits(1).says(ending);
        assert_eq!(project.exists("out.xlsx"), command.contains("save"));
    }
}

#[test]
fn files_and_functions_are_counted_by_the_program() {
    let project = Project::with(&[("a.py", "def f():\n    pass\n"), ("b/c.py", "x = 1\n"), ("d.md", "Hi\n")]);
    let model = script([question("count"), json_reply(json!({"count": "files"})), say("Seven: 7.")]);
    let run = project.ask(&model, SOLVER, "How many Python files are there?").success().never_says("Seven");
    run.says(".py: files 2, lines 3, functions and methods 1");
}

#[test]
fn rows_of_json_are_a_table_though_the_request_names_no_file() {
    let rows =
        r#"[{"city": "Lyon", "sales": 2}, {"city": "Lyon", "sales": 5}, {"city": "Nice", "sales": 1}]"#;
    let sum = json_reply(json!({"compute": "sum", "of": "sales", "where": {"city": "Lyon"}}));
    let model = script([question("count"), sum, say("7")]);
    Project::with(&[("shops.json", rows)])
        .ask(&model, SOLVER, "Total sales in Lyon?")
        .success()
        .says("sum of sales where city is Lyon in shops.json: 7");
}

#[test]
fn an_order_to_run_the_tests_uses_the_projects_own_runner() {
    let tests = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_a(self):\n        pass\n";
    let run = json_reply(json!({"is": "order", "do": "run", "command": "tox"}));
    let model = script([run, say("It passes.")]);
    Project::with(&[("test_a.py", tests)]).ask(&model, SOLVER, "Run the suite").success().says("1 passed");
}

#[test]
fn what_reading_cannot_tell_of_a_named_function_is_found_by_a_run() {
    let project = Project::with(&[("a.py", "def weight(word):\n    return sum(map(ord, word))\n")]);
    let model =
        script([question("explain"), say("UNKNOWN"), say("```py\nprint(weight('ab'))\n```"), say("195")]);
    project
        .ask(&model, SOLVER, "What weight has 'ab'?")
        .success()
        .says("a run of `weight('ab')`: It gives 195");
}

#[test]
fn an_explanation_comes_with_every_use_of_a_foreign_name() {
    let source = "def first():\n    raise KeyError\n\n\ndef second():\n    raise KeyError\n";
    let model = script([question("explain"), say("In first.")]);
    Project::with(&[("a.py", source)])
        .ask(&model, SOLVER, "Where is KeyError raised?")
        .success()
        .says("In second: raise");
}

#[test]
fn a_function_that_was_run_as_a_command_is_read_instead() {
    let project = Project::with(&[("shop.py", "def cups_left(stock=7):\n    return stock\n")]);
    let look = json_reply(json!({"is": "question", "do": "look", "command": "cups_left"}));
    let model = script([look, say("The stock is 7.")]);
    project.ask(&model, SOLVER, "What is the default of cups_left?").success().says("from shop.py");
}

#[cfg(feature = "office")]
#[test]
fn a_table_becomes_a_workbook_and_is_read_back_without_a_script() {
    let project = Project::with(&[("sales.csv", SALES)]);
    let model = script([order("tool"), json_reply(json!({"sheet": "May", "wants": "copy"}))]);
    project.ask(&model, SOLVER, "Turn sales.csv into out.xlsx, as the sheet May").success();
    let model = script([question("tool"), say("Paris.")]);
    project.ask(&model, SOLVER, "Who sold most in out.xlsx?").success().says("from out.xlsx");
    assert!(model.heard(1).contains("May!A1:B4") && model.heard(1).contains("Paris | 1200.2"));
}

#[test]
fn a_table_gives_products_units_and_the_commonest_value() {
    let orders = "id,city,cups,price\n1,Lyon,2,1.5\n2,Nice,1,4\n3,Lyon,3,2\n";
    for (query, result) in [
        (
            json!({"compute": "sum", "of": "cups*price", "where": {"city": "!= 'Nice'"}}),
            "city is not Nice in a.csv: 9",
        ),
        (
            json!({"compute": "count", "of": "cups", "where": {"city": "Lyon"}}),
            "2 rows, whose cups adds up to 5",
        ),
        (json!({"compute": "count", "where": {"id": "Nice"}}), "where city is Nice in a.csv: 1"),
        (json!({"compute": "most common", "of": "city"}), "Lyon (2 rows), then Nice (1 row)"),
    ] {
        let model = script([question("table"), json_reply(query), say("So.")]);
        Project::with(&[("a.csv", orders)])
            .ask(&model, SOLVER, "What of Lyon in a.csv?")
            .success()
            .says(result);
    }
}

#[test]
fn a_search_for_a_defined_name_tells_who_uses_it_and_invents_no_other() {
    let source = "class Late(KeyError):\n    pass\n\n\ndef pay():\n    raise Late()\n";
    let search = json_reply(json!({"is": "question", "do": "search", "text": "Late"}));
    let model = script([search, say("It is a ValueError.")]);
    let run = Project::with(&[("a.py", source)]).ask(&model, SOLVER, "What is Late() for?");
    run.success().says("a.py:6 in pay: raise Late()").never_says("ValueError");
}

#[test]
fn a_count_from_a_few_lines_of_a_log_is_not_given() {
    let project = Project::with(&[("web.log", &"GET /12 failed\n".repeat(90))]);
    let model = script([question("explain"), say("12 failed.")]);
    project.ask(&model, SOLVER, "How many failed in web.log?").exits(1).says("only a few lines");
}

#[test]
fn an_archive_is_done_only_if_the_request_says_no_more_of_its_files() {
    let zip = json!({"name": "zip", "arguments": {"source": "notes", "destination": "notes.zip"}});
    for (request, code) in [("Pack notes as notes.zip", 0), ("Pack notes as notes.zip, but no drafts", 1)] {
        let project = Project::with(&[("notes/may.txt", "a\n"), ("notes/june-draft.txt", "b\n")]);
        project.ask(&script([order("tool"), json_reply(zip.clone())]), SOLVER, request).exits(code);
        assert!(project.exists("notes.zip"));
    }
}

#[test]
fn a_condition_that_the_request_lacks_is_not_applied() {
    let ask = |condition: Value| {
        let query = || json_reply(json!({"compute": "sum", "of": "amount", "where": condition}));
        let model = script([question("table"), query(), query()]);
        Project::with(&[("sales.csv", SALES)]).ask(&model, SOLVER, "Which city sold most in sales.csv?")
    };
    ask(json!({"city": "Lyon"})).success().says("by city, the largest first:\nParis: 1200.2\nLyon: 10.3");
    ask(json!({"city": "max"})).success().says("by city, the largest first:\nParis");
    ask(json!({"amount": "> 5"})).exits(1).says("the request has no limit amount > 5");
}

#[test]
fn each_function_that_a_question_names_is_run() {
    let source = "def half(n):\n    return n / 2\n\n\ndef is_odd(n):\n    return n % 2 == 1\n\n\ndef sum_of(a, b):\n    return a + b\n";
    let ask = |request| {
        let model = script([question("explain"), say("So.")]);
        Project::with(&[("a.py", source)]).ask(&model, SOLVER, request)
    };
    ask("What does half(3) give, and is_odd?").success().says("`is_odd(3)`: It gives True");
    ask("What does half(3) give, and sum_of?").exits(1).says("gives 1.5").says("give a call of sum_of too");
}

#[test]
fn a_look_up_that_is_beside_the_question_is_no_answer() {
    let package = r#"{"scripts": {"test": "no-such-runner"}}"#;
    let project = Project::with(&[("package.json", package), ("a.md", "This shows how.\n")]);
    let search = json_reply(json!({"is": "question", "do": "search", "text": "how"}));
    let count = json_reply(json!({"count": "status codes"}));
    for replies in [vec![search, say("UNKNOWN")], vec![question("count"), count, say("UNKNOWN")]] {
        project.ask(&script(replies), SOLVER, "So how many codes are there?").exits(1);
    }
    project.ask(&script([question("tests")]), SOLVER, "Do the tests pass?").exits(1).says("does not start");
}

#[cfg(feature = "office")]
#[test]
fn a_plain_copy_is_not_a_sorted_workbook() {
    let model = script([
        json_reply(json!({"is": "order", "do": "create", "file": "out.xlsx"})),
        json_reply(json!({"sheet": "Sheet1", "wants": "copy"})),
        json_reply(json!({"it says": "sort them"})),
    ]);
    let run =
        Project::with(&[("sales.csv", SALES)]).ask(&model, SOLVER, "Put sales.csv in out.xlsx, by city");
    run.exits(1).says("out.xlsx is a plain copy");
}
