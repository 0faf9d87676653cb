//! find_code and rename_symbol.

use crate::support::*;

fn shop() -> Project {
    Project::with(&[
        (
            "shop/cart.py",
            "RETRIES = 3\n\n\nclass Cart:\n    def total(self):\n        return tax(self.items)\n\n    def add(self, item):\n        raise ValueError('the basket has no room left')\n",
        ),
        (
            "shop/tax.py",
            "def tax(items):\n    return sum(items) * rate()\n\n\ndef rate():\n    return 1 / 0\n",
        ),
        ("web/view.ts", "export const renderInvoiceRow = (row: Row) => {\n  return row.name;\n};\n"),
        ("tests/test_cart.py", "def test_total():\n    assert Cart().total() == Cart().total()\n"),
        ("README.md", "# Shop\n\n## Deployment\n\nCopy it to the server.\n"),
        ("config.yml", "database:\n  pool_size: 5\n"),
        (".env", "RETRIES=secret\n"),
    ])
}

fn find(project: &Project, query: &str) -> Run {
    project.tool("find_code", json!({"query": query})).success()
}

#[test]
fn the_place_comes_first_for_each_kind_of_query() {
    let project = shop();
    let traceback = "Traceback (most recent call last):\n  File \"/srv/shop/cart.py\", line 6, in total\n  File \"/srv/shop/tax.py\", line 6, in rate\nZeroDivisionError: division by zero";
    for (query, first) in [
        ("Cart.total", "shop/cart.py:5-6 Cart.total"),
        ("How many retries?", "shop/cart.py:1-1 RETRIES"),
        ("where is an invoice rendered", "web/view.ts:1-3 renderInvoiceRow"),
        ("It says: the basket has no room left", "shop/cart.py:8-9 Cart.add"),
        (traceback, "shop/tax.py:5-6 rate"),
        ("the test of the cart's total", "tests/test_cart.py:1-2 test_total"),
        ("deployment", "README.md:3-5 Deployment"),
        ("pool size", "config.yml:2-2 database.pool_size"),
        ("修复rate函数", "shop/tax.py:5-6 rate"),
        ("Make the cart's total safe in <shop/tax.py#L5:6>", "shop/tax.py:5-6 rate"),
        ("Make the cart's total safe in @\"shop/tax.py\" (L5:6)", "shop/tax.py:5-6 rate"),
    ] {
        assert_eq!(find(&project, query).never_says(".env").stdout.lines().next(), Some(first), "{query}");
    }
    find(&project, "tax").says("shop/cart.py:6: return tax(self.items) [in Cart.total]");
    find(&project, "xylophone").says("No code matches");
    assert_eq!(
        project.tool("find_code", json!({"query": "cart total", "limit": 1})).stdout.trim().lines().count(),
        1
    );
}

#[test]
fn a_rename_changes_one_definition_and_its_references() {
    let files = [
        (
            "a.py",
            "def count(xs):\n    # We count the ones.\n    return xs.count(1)\n\n\ndef show(count):\n    return count\n\n\nprint(f'{count([])}', 'count')\n",
        ),
        ("b.py", "import a\nfrom a import count\n\nprint(count([]), a.count([]), dict(count=1))\n"),
        ("e.py", "__all__ = [\n    'count',\n]\npatch('shop.b.count')\nlog('a.count')\n"),
        ("c.py", "from itertools import count\n\ncount()\n"),
        ("d.py", "def count():\n    return count()\n"),
        ("q.sql", "select count(*) from t;\n"),
    ];
    let project = Project::with(&files);
    project
        .tool("rename_symbol", json!({"old_name": "count", "new_name": "show", "path": "a.py"}))
        .exits(1)
        .says("already defines");
    project
        .tool("rename_symbol", json!({"old_name": "count", "new_name": "tally", "path": "a.py"}))
        .success();
    assert_eq!(
        project.read("a.py"),
        files[0].1.replace("def count", "def tally").replace("{count", "{tally")
    );
    assert_eq!(project.read("b.py"), files[1].1.replacen("count", "tally", 3));
    assert_eq!(project.read("e.py"), files[2].1.replacen("count", "tally", 2));
    for (path, text) in &files[3..] {
        assert_eq!(project.read(path), *text);
    }
}

#[test]
fn a_method_is_renamed_only_where_its_class_is_certain() {
    let text = "class A:\n    def size(self):\n        return self.size()\n\n\nclass B:\n    def size(self):\n        return self.size()\n";
    let project = Project::with(&[("a.py", text), ("b.py", "thing.size()\n")]);
    let rename = || project.tool("rename_symbol", json!({"old_name": "A.size", "new_name": "length"}));
    rename().exits(1).says("b.py:1");
    project.write("b.py", "A.size(thing)\n");
    rename().success();
    assert_eq!(
        [project.read("a.py"), project.read("b.py")],
        [text.replacen("size", "length", 2), "A.length(thing)\n".into()]
    );
}

#[test]
fn a_use_that_only_looks_like_a_declaration_is_renamed() {
    for (path, old, text) in [
        ("a.rs", "Cart", "struct Cart;\nfn f(a: &mut Cart) {}\nfn g<'a>(a: &'a mut Cart) {}\n"),
        ("a.rs", "Cart", "enum Cart { A }\nfn f(a: Cart) {\n    if let Cart::A = a {}\n}\n"),
        ("a.py", "Cart", "class Cart:\n    pass\ndef f(a: Cart = None):\n    b: Cart = Cart()\n"),
        ("A.java", "Cart", "class Cart {\n  Cart(int a) {\n  }\n}\n"),
        ("a.cpp", "Cart", "class Cart {\n  Cart();\n};\nCart::Cart() {\n}\n"),
        ("a.go", "top", "var top = 3\nfunc f() {\n\tfor top > 0 {\n\t}\n}\n"),
        ("a.js", "top", "function top() {}\nmodule.exports = { top: top };\n"),
        ("a.ts", "Cart", "class Cart {}\nfunction f(a) {\n  return a as Cart;\n}\n"),
        ("a.cpp", "Cart", "struct Cart {\n};\nvoid f(const Cart& a) {\n}\n"),
        (
            "a.js",
            "top",
            "const top = 3;\nconst f = (a) => min(a, top);\nfunction g() { return min(1, top); }\n",
        ),
    ] {
        let project = Project::with(&[(path, text)]);
        project.tool("rename_symbol", json!({"old_name": old, "new_name": "Other"})).success();
        assert_eq!(project.read(path), text.replace(old, "Other"));
    }
}

#[test]
fn a_rename_is_refused_where_a_variable_would_hide_it() {
    let project = Project::with(&[(
        "a.py",
        "def total():\n    pass\ndef f():\n    amount = total()\n    g(price=total())\n",
    )]);
    let rename = |new: &str| project.tool("rename_symbol", json!({"old_name": "total", "new_name": new}));
    rename("amount").exits(1).says("already defines amount");
    rename("price").success();
}
