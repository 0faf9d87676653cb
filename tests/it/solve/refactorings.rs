//! Code that is rearranged, and must do what it did.

use super::changes::{REPORT, RIGHT, SHOP, TESTS, novelty, shop};
use super::*;

#[test]
fn a_refactoring_of_code_that_the_request_does_not_name_is_unproven() {
    for (request, code) in [("Tidy tax", 0), ("The amount is wrong for large orders", 1)] {
        let tidied = block("shop.py", "def tax(amount):\n    tenth = amount // 10\n    return tenth\n");
        shop()
            .ask(
                &script([order("refactor"), about("restructuring"), novelty("other", ""), tidied]),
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
    let model = script([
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

fn about(subject: &str) -> Response {
    json_reply(json!({"it is about": subject}))
}

#[test]
fn a_report_that_was_taken_for_a_refactoring_gets_its_check() {
    let model = script([order("refactor"), about("bug"), must_give("6"), block("shop.py", RIGHT)]);
    shop().ask(&model, SOLVER, REPORT).success().says("Verified: `price(2)`");
    assert!(!model.requests()[1].to_string().contains(r#"\"do\":\"refactor"#));
}

#[test]
fn a_helper_gets_the_old_lines_and_not_the_models_copy_of_them() {
    let old = "    if amount < 0:\n        amount = 0\n    if amount > 900:\n        amount = 900\n";
    let source = SHOP.replace("    return amount", &format!("{old}    return amount"));
    let project = Project::with(&[("shop.py", &source), ("test_shop.py", TESTS)]);
    let copy = format!("def _clamp(amount):\n{}    return amount\n", old.replace("= 900", "= 90"));
    let model = script([
        order("refactor"),
        novelty("function", "_clamp"),
        block("shop.py", &copy),
        block("shop.py", "amount = _clamp(amount)\n"),
    ]);
    project.ask(&model, SOLVER, "Move the limits in tax into a helper _clamp").success();
    let after = project.read("shop.py");
    assert!(after.contains(&format!("def _clamp(amount):\n{old}    return amount\n")), "{after}");
}
