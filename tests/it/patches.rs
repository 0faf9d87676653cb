//! apply_patch, and the lines that an edit quotes.

use crate::support::*;

fn patch(project: &Project, body: &str) -> Run {
    project.tool("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

const CLASSES: &str = "class A:\n  def f():\n    r\nclass B:\n  def f():\n    r\n";

#[test]
fn a_hunk_lands_exactly() {
    const NO_BREAK: &str = "\\ No newline at end of file";
    for (text, hunk, expected) in [
        ("a\n\nb\n", "@@\n a\n \n+x", "a\n\nx\nb\n"),
        ("a\n\nb\n", "@@\n+x\n \n b", "a\nx\n\nb\n"),
        ("a\n\n\nb\n", "@@\n a\n-", "a\n\nb\n"),
        ("a\n\nb\n", "@@ -2 +2,2 @@\n \n+x", "a\n\nx\nb\n"),
        ("a\n", "@@\n a\n+\n+x\n", "a\n\nx\n"),
        ("a", &format!("@@ -1 +1 @@\n-a\n{NO_BREAK}\n+a"), "a\n"),
        ("a\n", &format!("@@ -1 +1 @@\n-a\n+b\n{NO_BREAK}"), "b"),
        (
            CLASSES,
            "@@ class B:\n@@   def f():\n-    r\n+    s",
            "class A:\n  def f():\n    r\nclass B:\n  def f():\n    s\n",
        ),
        ("def f_all():\n r\ndef f():\n r\n", "@@ def f\n- r\n+ s", "def f_all():\n r\ndef f():\n s\n"),
    ] {
        let project = Project::with(&[("a", text)]);
        patch(&project, &format!("*** Update File: a\n{hunk}")).success();
        assert_eq!(project.read("a"), expected, "{hunk}");
    }
}

#[test]
fn a_hunk_without_one_certain_place_is_refused() {
    for (text, hunk, cause) in [
        ("self.x = 1 + y\n", "@@\n-x = 1", "cannot find"),
        ("def f():\n  r\ndef g():\n  q\n", "@@ def g():\n-  r\n+  s", "below `def g():`"),
        (CLASSES, "@@ def f():\n-    r\n+    s", "line 3 and at line 6"),
        (CLASSES, "@@ def g():\n+    s", "not one certain line"),
        (CLASSES, "@@\n class A:", "no change"),
    ] {
        let project = Project::with(&[("a", text)]);
        patch(&project, &format!("*** Update File: a\n{hunk}")).exits(1).says(cause);
        assert_eq!(project.read("a"), text);
    }
}

#[test]
fn a_patch_loses_no_file() {
    let project = Project::with(&[("a", "a\n"), ("b", "b\n")]);
    for second in ["*** Update File: b\n*** Move to: c", "*** Add File: c\n+c"] {
        patch(&project, &format!("*** Update File: a\n*** Move to: c\n{second}")).exits(1).says("c twice");
    }
    project.sh("ln -s a link");
    patch(&project, "*** Update File: link\n*** Move to: moved").success();
    patch(&project, "*** Delete File: moved").success();
    assert_eq!(project.sh("ls && cat a b"), "a\nb\na\nb\n");
}

#[test]
fn half_a_character_is_not_a_line_break() {
    let project = Project::new();
    project.write("a", b"\xFF\xFEa\0\x0A\xD8\n\0b\0\n\0c\0\n\0");
    patch(&project, "*** Update File: a\n-b\n+x").success();
    assert_eq!(project.bytes("a"), b"\xFF\xFEa\0\x0A\xD8\n\0x\0\n\0c\0\n\0");
}

#[test]
fn an_edit_takes_only_the_line_breaks_that_it_quotes() {
    for (text, old, new, expected) in [
        ("x\n\na\na\n", "\na", "", "x\n\n"),
        ("a\n\na\n", "\n  a\n\n", "  b\n", "b\nb\n"),
        ("a\nb\n", r"a\nb", r#"a\nprint(\"b\\n\")"#, "a\nprint(\"b\\n\")\n"),
    ] {
        let project = Project::with(&[("a", text)]);
        let arguments = json!({"path": "a", "old_string": old, "new_string": new, "replace_all": true});
        project.tool("edit_file", arguments).success();
        assert_eq!(project.read("a"), expected);
    }
}
