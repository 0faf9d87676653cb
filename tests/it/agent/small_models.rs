//! The help that only the text protocol gives.

use super::*;

fn edit(path: &str, old: &str, new: &str) -> Response {
    written("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn done() -> Response {
    written("answer", json!({"text": "Done."}))
}

#[test]
fn an_addition_that_would_remove_text_is_refused_once_and_append_file_appends() {
    let project = Project::with(&[("pets.txt", "cat\n")]);
    let append = json!({"path": "pets.txt", "content": "dog"});
    let model = Model::script([edit("pets.txt", "cat", "dog"), written("append_file", append), done()]);
    project.ask(&model, TEXT_MODE, "Add a dog to pets.txt").success();
    assert_eq!(project.read("pets.txt"), "cat\ndog\n");
    assert!(model.heard(0).ends_with("(Likely tool: append_file)"));
    assert!(model.heard(1).contains("would remove text"));
    let requests = model.requests();
    let echoed = r#"{"name": "append_file", "arguments": {"path": "pets.txt", "content": "dog"}}"#;
    assert_eq!(requests[2]["messages"].as_array().unwrap().iter().nth_back(1).unwrap()["content"], echoed);
    assert_each_extends_the_last(&requests);

    let model = Model::script([edit("pets.txt", "cat", "cow"), edit("pets.txt", "cat", "cow"), done()]);
    project.ask(&model, TEXT_MODE, "Add a cow at the top of pets.txt").success();
    assert_eq!(project.read("pets.txt"), "cow\ndog\n");
    assert!(!model.heard(0).contains("Likely tool"));
}

#[test]
fn a_request_about_a_line_does_not_delete_the_file() {
    let project = Project::with(&[("pets.txt", "cat\ndog\n")]);
    let delete = written("delete_file", json!({"path": "pets.txt"}));
    let model = Model::script([delete, edit("pets.txt", "cat\n", ""), done()]);
    project.ask(&model, TEXT_MODE, "Delete the first line of pets.txt").success();
    assert_eq!(project.read("pets.txt"), "dog\n");
}

#[test]
fn a_question_changes_nothing() {
    let project = Project::with(&[("pets.txt", "cat\n")]);
    let read = written("read_file", json!({"path": "pets.txt"}));
    let model = Model::script([edit("pets.txt", "cat", "dog"), read, done()]);
    project.ask(&model, TEXT_MODE, "Why is there no dog?").success();
    assert_eq!(project.read("pets.txt"), "cat\n");
    assert!(model.heard(1).contains("Answer the question: Why is there no dog?"));
    assert!(model.heard(2).ends_with("answer the question: Why is there no dog?"));
}

#[test]
fn a_name_that_is_left_in_another_named_file_is_pointed_out() {
    let project = Project::with(&[("a.js", "let old_sum = 1;\n"), ("b.js", "show(old_sum);\n")]);
    let model =
        Model::script([edit("a.js", "old_sum", "sum"), done(), edit("b.js", "old_sum", "sum"), done()]);
    project.ask(&model, TEXT_MODE, "Rename old_sum to sum in a.js and b.js").success();
    assert!((1..3).all(|request| model.heard(request).contains("b.js still has old_sum")));
    assert!(!model.heard(3).contains("still has"));
}

#[test]
fn a_code_word_is_searched_first_and_a_file_that_was_asked_for_is_missed_once() {
    let project = Project::with(&[("src/a.c", "int MAX_AGE;\n"), (".env", "MAX_AGE=secret\n")]);
    let model = Model::script([done(), done()]);
    project.ask(&model, TEXT_MODE, "Note each MAX_AGE in uses.md").success();
    assert_eq!(model.heard(0), "Result:\nsrc/a.c:1: int MAX_AGE;\n");
    assert!(model.heard(1).contains("uses.md does not exist yet"));

    let model = Model::script([done()]);
    project.ask(&model, TEXT_MODE, "Is MIN_AGE in uses.md?").success();
    assert!(model.heard(0).ends_with("Task: Is MIN_AGE in uses.md?"));
}

#[test]
fn a_declined_change_is_not_asked_for_again() {
    let model = Model::script([written("write_file", json!({"path": "a.md", "content": "x"})), done()]);
    Project::new().ask(&model, &["--tool-mode", "text"], "Create a.md").exits(1).says("--yes");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_model_with_native_tools_gets_none_of_it() {
    let project = Project::with(&[("pets.txt", "cat\n"), ("a.c", "int MAX_AGE;\n")]);
    let change = call("edit_file", json!({"path": "pets.txt", "old_string": "cat", "new_string": "dog"}));
    let model = Model::script([change, say("Done.")]);
    project.ask(&model, &["--yes"], "Add MAX_AGE to pets.txt and to other.txt").success();
    assert_eq!(project.read("pets.txt"), "dog\n");
    assert!(model.heard(0).ends_with("to other.txt"));
}
