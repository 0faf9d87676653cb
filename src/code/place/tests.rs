use super::*;

/// What `reply` makes of `files`, which were all shown whole unless `shown` picks lines of the first.
fn outcome(
    files: &[(&str, &str)],
    shown: Option<Range<usize>>,
    request: &str,
    reply: &str,
) -> Result<Vec<Edit>, String> {
    let read =
        |path: &str| files.iter().find(|(known, _)| *known == path).map(|(_, text)| String::from(*text));
    let whole =
        |(path, text): &(&str, &str)| Shown { path: String::from(*path), lines: 0..text.lines().count() };
    let mut all: Vec<Shown> = files.iter().map(whole).collect();
    if let Some(lines) = shown {
        all[0].lines = lines;
    }
    place(reply, &Scene { read: &read, shown: &all, request })
}

fn placed(
    path: &str,
    old: &str,
    shown: Option<Range<usize>>,
    request: &str,
    piece: &str,
) -> Result<String, String> {
    let edits = outcome(&[(path, old)], shown, request, &format!("```\n{piece}```\n"))?;
    Ok(edits.first().map_or(old.into(), |edit| edit.after.clone().unwrap()))
}

/// The piece lands, and turns the file's one `from` into `to`.
#[track_caller]
fn lands(path: &str, old: &str, request: &str, piece: &str, (from, to): (&str, &str)) {
    assert_eq!(old.matches(from).count(), 1);
    assert_eq!(placed(path, old, None, request, piece), Ok(old.replace(from, to)));
}

#[track_caller]
fn is_added(path: &str, old: &str, request: &str, piece: &str, added: &str) {
    assert_eq!(placed(path, old, None, request, piece), Ok([old, added].concat()));
}

const SHAPES: &str = "class Circle:\n    def area(self):\n        return 3\n\n\nclass Square:\n    def area(self):\n        return 4\n";
const PETS: &str = "class Cat:\n    def __repr__(self):\n        return 'cat'\n\n\nclass Dog:\n    def bark(self):\n        pass\n";

#[test]
fn an_addition_replaces_nothing() {
    let java = "class A {\n  int add(int a, int b) {\n    return a + b;\n  }\n}\n";
    let piece = "int add(int a, int b, int c) {\n    return a + b + c;\n}\n";
    lands(
        "A.java",
        java,
        "",
        piece,
        ("  }\n", "  }\n\n  int add(int a, int b, int c) {\n    return a + b + c;\n  }\n"),
    );
    let python = "class A:\n    @property\n    def size(self):\n        return 1\n";
    let setter = "    @size.setter\n    def size(self, value):\n        pass\n";
    is_added("a.py", python, "", setter, &format!("\n{setter}"));
    let repr = "def __repr__(self):\n    return 'dog'\n";
    is_added("a.py", PETS, "Add __repr__ to Dog", repr, "\n    def __repr__(self):\n        return 'dog'\n");
    assert!(placed("a.py", PETS, None, "Add __repr__ to Dog, like Cat's", repr).is_err());
    let go = "func (d Dog) Name() string {\n\treturn \"dog\"\n}\n";
    is_added(
        "a.go",
        "package a\n\nfunc (c Cat) Name() string {\n\treturn \"cat\"\n}\n",
        "",
        go,
        &format!("\n{go}"),
    );
    let rust = "impl fmt::Debug for A {\n    fn fmt(&self) {\n        b()\n    }\n}\n";
    is_added(
        "a.rs",
        "impl Display for A {\n    fn fmt(&self) {\n        a()\n    }\n}\n",
        "",
        rust,
        &format!("\n{rust}"),
    );
    let prod = "[prod]\nhost = \"b\"\nport = 1\n";
    is_added("a.toml", "[dev]\nhost = \"a\"\nport = 1\n", "Add prod", prod, &format!("\n{prod}"));
    let json = "{\n  \"name\": \"a\",\n  \"files\": [\"lib\", \"src\"]\n}\n";
    lands("a.json", json, "", "\"files\": [ ..., \"dist\" ]\n", ("\"src\"", "\"src\", \"dist\""));
    lands("a.json", json, "", "{\"private\": true}\n", ("]\n", "],\n  \"private\": true\n"));
}

#[test]
fn the_namesake_that_was_meant_changes() {
    let area = "def area(self):\n    return 5\n";
    lands("a.py", SHAPES, "Fix Square.area", area, ("4", "5"));
    assert_eq!(placed("a.py", SHAPES, Some(1..3), "", area), Ok(SHAPES.replace('3', "5")));
    assert!(
        placed("a.py", SHAPES, None, "Fix area", area)
            .unwrap_err()
            .contains("Circle.area at line 2 or Square.area")
    );
    let cache = "def load(path):\n    return 1\n\n\nclass Cache:\n    def load(self):\n        return 2\n";
    lands("a.py", cache, "Fix Cache.load", "def load(self):\n    return 3\n", ("2", "3"));
    lands("a.py", SHAPES, "", "class Square:\n    def area(self):\n        return 5\n", ("4", "5"));
}

#[test]
fn every_byte_lands() {
    for (path, old, from, to) in [
        ("a.py", "def f(a):\n    return ''.join(a)\n", "''", "' '"),
        ("a.py", "def f():\n    return 1\n", "1", "r\"C:\\\""),
        ("a.py", "def f():\n    return '''a\nb'''\n", "a\n", "a\n\n\n"),
        ("a.rs", "fn f() -> u8 {\n    g();\n}\n", ";", ""),
        ("a.rs", "fn f() -> S {\n    g()\n}\n", "g()", "r\"C:\\\""),
        ("a.sh", "f() {\n  echo '$1'\n}\n", "'$1'", "\"$1\""),
        ("a.js", "function f(b) {\n  return {\n    a,\n  };\n}\n", "a,\n", "a,\n    ...(b ? c : d),\n"),
        ("a.tsx", "function F() {\n  return <p>it's here</p>;\n}\n", "here", "at http://a.example"),
    ] {
        lands(path, old, "", &old.replace(from, to), (from, to));
    }
}

#[test]
fn what_was_not_shown_or_not_asked_stays() {
    let view = "import a\n\n\n# Shown to members.\n@route('/')\n@login_required\ndef home():\n    \"\"\"Home.\n\n    More.\"\"\"\n    return 1\n";
    lands("a.py", view, "", "def home():\n    return 2\n", ("1", "2"));
    lands("a.py", view, "", "@route('/')\ndef home():\n    return 2\n", ("1", "2"));
    lands(
        "a.py",
        view,
        "Drop login_required",
        "@route('/')\ndef home():\n    return 1\n",
        ("@login_required\n", ""),
    );
    lands(
        "a.rs",
        "/// Adds.\n#[inline]\nfn f() {\n    a()\n}\n",
        "",
        "fn f() {\n    b()\n}\n",
        ("a()", "b()"),
    );
}

#[test]
fn statements_beside_definitions_land_too() {
    let python = "import sys\n\n\ndef f():\n    return sys.argv\n";
    let new = "import sys\nimport os\n\n\ndef f():\n    return os.argv\n";
    assert_eq!(placed("a.py", python, None, "", &new["import sys\n".len()..]).as_deref(), Ok(new));
    let server = "const app = express();\n\nfunction home() {}\n\napp.get('/', home);\napp.listen(1);\n";
    let new = server
        .replace("app.get", "function time() {}\n\napp.get")
        .replace("app.l", "app.get('/time', time);\napp.l");
    assert_eq!(placed("a.js", server, None, "", &new), Ok(new.clone()));
    assert_eq!(placed("a.js", server, None, "", "function time() {}\napp.get('/time', time);\n"), Ok(new));
    let labelled = "# File: geo.py\ndef f():\n    return 2\n";
    lands("geo.py", "def f():\n    return 1\n", "", labelled, ("1", "2"));
    assert_eq!(
        placed("geo.py", "def f():\n    return 2\n", None, "Start it with # File: geo.py", labelled)
            .as_deref(),
        Ok(labelled)
    );
}

#[test]
fn a_definition_that_is_left_out_goes_only_when_that_is_the_point() {
    let [f, g, h] = ["f", "g", "h"].map(|name| format!("def {name}():\n    return '{name}{name}'\n"));
    let (two, three) = ([&*f, &g].join("\n\n"), [&*f, &g, &h].join("\n\n"));
    assert_eq!(placed("a.py", &three, None, "Remove h", &two), Ok(two.clone()));
    assert_eq!(placed("a.py", &three, None, "Tidy up", &two), Ok(three.clone()));
    assert_eq!(placed("a.py", &two, None, "g is wrong", &f), Ok(two.clone()));
    lands("a.py", &three, "h is wrong", &two.replace("ff", "x"), ("ff", "x"));
}

#[test]
fn an_excerpt_replaces_only_what_was_shown() {
    let long = "def f(x):\n    a = one(x)\n    if a:\n        b = two(a)\n        c = three(b)\n        d = four(c)\n    return last(a)\n";
    for piece in [
        "b = two(a)\nc = three(a)\nd = four(c)\n",
        "        c = three(a)\n",
        "def f(x):\n        b = two(a)\n        c = three(a)\n        d = four(c)\n",
        "def f(x):\n    ...\n        b = two(a)\n        c = three(a)\n        d = four(c)\n    # ... rest unchanged\n",
    ] {
        assert_eq!(
            placed("a.py", long, Some(3..6), "", piece),
            Ok(long.replace("three(b)", "three(a)")),
            "{piece}"
        );
    }
    assert!(
        placed("a.py", long, None, "", "def f(x):\n    # ... existing code ...\n    return other(x)\n")
            .is_err()
    );
    lands("a.yml", "a:\n  port: 1\n  host: x\nb: 2\n", "port", "port: 3\n", ("1", "3"));
    lands("a.md", "# A\n\nTeh text is here.\n\nMore.\n", "", "The text is here.\n", ("Teh", "The"));
    lands(".gitignore", "a\nbuild\n", "", "a\nbuild\ndist\n", ("build\n", "build\ndist\n"));
    assert!(placed(".gitignore", "build\n", None, "", "dist\n").is_err());
}

#[test]
fn indentation_and_the_last_line_break_follow_the_file() {
    let old = "class A {\n\tf() {\n\t\treturn 1;\n\t}\n}";
    let piece = "f() {\n  if (a) {\n    return 2;\n  }\n}\n";
    lands("a.js", old, "", piece, ("return 1;", "if (a) {\n\t\t\treturn 2;\n\t\t}"));
}

#[test]
fn fences_and_paths_are_read_as_models_write_them() {
    let created = |reply: &str| -> Vec<(String, String)> {
        outcome(&[], None, "", reply)
            .unwrap()
            .into_iter()
            .map(|edit| (edit.path, edit.after.unwrap()))
            .collect()
    };
    let readme = "# A\n\n```sh\nmake\n```\n\n```\nout\n```\n\nEnd.\n";
    for (reply, path, text) in [
        (format!("README.md\n```markdown\n{readme}```\n"), "README.md", readme),
        (format!("**README.md**\n````\n{readme}````\nDone."), "README.md", readme),
        ("1. Write `a.py`:\n   ```python\n   if a:\n       b()\n   ```\n".into(), "a.py", "if a:\n    b()\n"),
        (
            "reset.sh\n~~~bash\nrm -r data\n~~~\n```sh\nsh reset.sh\n```\n```".into(),
            "reset.sh",
            "rm -r data\n",
        ),
        ("### app/[id]/page.js\n```js\na();\n```".into(), "app/[id]/page.js", "a();\n"),
        ("```js title=\"app/(shop)/a.js\"\na();\n```".into(), "app/(shop)/a.js", "a();\n"),
    ] {
        assert_eq!(created(&reply), [(path.into(), text.into())]);
    }
    assert!(outcome(&[], None, "", "a.py\n```python\ndef f():\n").is_err());
}

#[test]
fn patches_apply_together_or_not_at_all() {
    let files = [("a.txt", "one\ntwo\n"), ("b.txt", "one\n"), ("c.rst", "Title\n=======\n\ntext\n")];
    let after = |reply: &str| {
        outcome(&files, None, "", reply)
            .map(|edits| edits.into_iter().map(|edit| edit.after).collect::<Vec<_>>())
    };
    let diff = "```diff\n--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n--- a/b.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n```";
    assert_eq!(after(diff), Ok(vec![Some("one\n2\n".into()), None]));
    assert!(after(&diff.replace("b.txt", "d.txt")).is_err());
    let search = "c.rst\n<<<<<<< SEARCH\nTitle\n=======\n=======\nOther\n=======\n>>>>>>> REPLACE\n";
    assert_eq!(after(search), Ok(vec![Some("Other\n=======\n\ntext\n".into())]));
    assert_eq!(
        after("a.txt\n------- SEARCH\ntwo\n=======\n2\n+++++++ REPLACE\n"),
        Ok(vec![Some("one\n2\n".into())])
    );
    assert!(after("a.txt\n```\none\n<old_str>two</old_str>\n<new_str>2</new_str>\n```").is_err());
}

#[test]
fn a_row_is_appended_to_many_like_it() {
    let old = "a,b\n".repeat(10_000);
    is_added("a.csv", &old, "", &format!("{old}c,d\n"), "c,d\n");
}

#[test]
fn a_comment_between_two_definitions_belongs_to_one_of_them() {
    let piece = "function f() {}\n  // New.\nfunction g() {}\n// ...\n";
    let old = "function f() {}\n\nfunction h() {}\n";
    lands("a.js", old, "", piece, ("f() {}\n", "f() {}\n  // New.\nfunction g() {}\n"));
}

#[test]
fn a_new_method_goes_above_the_blank_line_that_ends_its_class() {
    lands("a.js", "class A {\n  f() {}\n\n}\n", "", "g() {\n}\n", ("{}\n", "{}\n\n  g() {\n  }\n"));
}

#[test]
fn a_method_is_not_put_below_a_class_of_one_line() {
    let question = placed("a.js", "class A {}\n", None, "", "f() {\n  return 1;\n}\n").unwrap_err();
    assert!(question.contains("Send all of A"), "{question}");
}

#[test]
fn a_first_import_goes_below_what_must_open_the_file() {
    let piece = "import a from 'a';\n\nfunction f() {}\n";
    lands("a.js", "'use client';\n\nfunction f() {}\n", "", piece, (";\n", ";\nimport a from 'a';\n"));
}

#[test]
fn a_statement_that_was_not_shown_is_not_removed() {
    let start = "import os\nimport sys\n\n\ndef f():\n    return 1\n";
    let (old, piece) = (format!("{start}\n\nprint(f())\n"), start.replace('1', "2"));
    assert_eq!(placed("a.py", &old, Some(4..6), "", &piece), Ok(old.replace('1', "2")));
    assert_eq!(placed("a.py", &old, None, "", &piece), Ok(piece.clone()));
}

#[test]
fn endless_nesting_is_refused() {
    let old = format!("#include <a>\n{}b(1);\n{}", "namespace a {\n".repeat(120), "}\n".repeat(120));
    assert!(placed("a.cpp", &old, None, "", &old.replace('1', "2")).unwrap_err().contains("blocks deep"));
}
