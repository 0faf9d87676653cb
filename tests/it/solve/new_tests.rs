//! A test that the user asks for.

use super::changes::{SHOP, TESTS, shop};
use super::*;

#[test]
fn a_new_test_may_not_bring_its_own_copy_of_what_it_tests() {
    let copy = "def price(cups):\n    return 7\n\n\ndef test_price():\n    assert price(1) == 7\n";
    shop()
        .ask(&insisting([order("write_test")], "test_shop.py", copy), SOLVER, "Test price")
        .exits(1)
        .says("its own price");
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
        .ask(&script([order("write_test"), test(7), test(2)]), SOLVER, "Test price")
        .success()
        .says("2 passed");
    assert!(project.read("test_shop.py").contains("from shop import price\n"));
}

#[test]
fn a_test_of_given_values_joins_the_class_of_the_others() {
    let project = shop();
    project.ask(&script([order("write_test"), must_give("4")]), SOLVER, "Test that price(2) is 4").success();
    let method = "\n    def test_price_example(self):\n        assert price(2) == 4\n";
    assert_eq!(project.read("test_shop.py"), format!("{TESTS}{method}"));
}

#[test]
fn a_new_test_must_pass_the_option_that_it_is_for() {
    let project = Project::with(&[("shop.py", "def price(cups, large=False):\n    return cups * 2\n")]);
    let model =
        insisting([order("write_test")], "test_shop.py", "def test_price():\n    assert price(1) == 2\n");
    project.ask(&model, SOLVER, "Test price with large=True").exits(1).says("does not pass large");
}

#[test]
fn a_fix_gets_the_test_that_the_request_asks_for() {
    let tests = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_double(self):\n        from calc import double\n        assert double(0) == 0\n";
    let project =
        Project::with(&[("calc.py", "def double(n):\n    return n * 3\n"), ("test_calc.py", tests)]);
    let model = script([
        order("fix"),
        must_give("4"),
        block("calc.py", "def double(n):\n    return n * 2\n"),
        json_reply(json!({"it says": "add a test"})),
        must_give("4"),
    ]);
    project.ask(&model, SOLVER, "double(2) should be 4. Fix it, with a test.").success().says("Verified");
    assert!(project.read("test_calc.py").contains("assert double(2) == 4"));
}
