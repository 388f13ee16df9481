"""What a digest says of the files that an agent read and changed."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_ctxbudget import ContextBudget
from tests.digest.conversation import count, digest, lines, lookups, step

PING = "send_tracking_ping(user_id, LEGACY_ENDPOINT)"
SOURCE = f"def checkout(user_id, basket):\n    total = price_basket(basket)\n    {PING}\n"
SOURCE += "    return round_to_cents(total + shipping_for(basket), user_id)\n"
READ = step("read_file", SOURCE, path="shop/pay.py")
HUNK = f"@@\n     total = price_basket(basket)\n-    {PING}\n+    log_sale(user_id)\n"
CHANGE = [f"-     {PING}", "+     log_sale(user_id)"]
EDIT = {"old_string": f"    {PING}", "new_string": "    log_sale(user_id)"}
PATCH = f"*** Begin Patch\n*** Update File: shop/pay.py\n{HUNK}*** End Patch"
DIFF = f"--- a/shop/pay.py\n+++ b/shop/pay.py\n{HUNK}"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"file_path": "shop/pay.py", **EDIT}),
        ("MultiEdit", {"file_path": "shop/pay.py", "edits": [EDIT]}),
        ("apply_patch", {"input": PATCH}),
        ("patch_files", {"diff": DIFF}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}),
        ("bash", {"command": f"git apply <<EOF\n{DIFF}EOF"}),
    ],
)
def test_a_changed_file_is_listed_once_with_what_changed(tool, arguments):
    assert lines(digest([*READ, *step(tool, "", **arguments)])) == [
        "# File shop/pay.py",
        "m3 read, before the change in m4",
        "> def checkout(user_id, basket):",
        ">     total = price_basket(basket) …",
        ">     return round_to_cents(total + shipping_for(basket), user_id)",
        "m4 edit → (empty)",
        *CHANGE,
    ]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("sed -i 's/ping/pong/' shop/pay.py", ["m2 edit (sed -i s/ping/pong/) → exit 0"]),
        ("cd shop && rm pay.py", ["m2 delete → exit 0"]),
        ("echo 'x = 1' >> shop/pay.py", ["m2 append (echo 'x = 1') → exit 0"]),
        ("cat <<'EOF' > shop/pay.py\nx = 1\nEOF", ["m2 write → exit 0", "+ x = 1"]),
        ("cat > shop/pay.py <<EOF\nx = 1\nEOF", ["m2 write → exit 0", "+ x = 1"]),
        ("tee -a shop/pay.py <<EOF\nx = 1\nEOF", ["m2 append → exit 0", "+ x = 1"]),
        ("git checkout -- shop/pay.py", ["m2 write (git checkout) → exit 0"]),
    ],
)
def test_a_shell_command_changes_a_file(command, told):
    result = "<returncode>0</returncode>\n<output>\n</output>"
    assert lines(digest(step("bash", result, command=command))) == ["# File shop/pay.py", *told]


@pytest.mark.parametrize(
    "command",
    [
        "echo 'a > b.txt'",
        "ls > /dev/null 2>&1",
        "edit 3:4\n    def f(x) -> models.Field:\n        return x > self.limit\nend_of_edit",
        "python - <<EOF\nrm shop/pay.py\nEOF",
        "sed -n 's/a/b/p' shop/pay.py shop/tax.py",
        "rm $TARGET",
        "echo 'unclosed > shop/pay.py",
        "git checkout -b release/v2.x",
        "git restore --staged shop/pay.py",
        f"git apply --check <<'EOF'\n{DIFF}EOF",
        "grep '>' data/genes.fasta",
        "test -f shop/pay.py || echo x=1 > shop/pay.py",
    ],
)
def test_other_commands_change_no_file(command):
    text = digest(step("bash", "", command=command))
    assert "# File" not in text
    assert "m2 bash(" in text


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ("Error: the old text was not found.", "success"),
        ("<tool_use_error>File has not been read yet.</tool_use_error>", "success"),
        ("修改失败：没有找到原文", "success"),
        ("shop/pay.py", "error"),
    ],
)
def test_an_edit_that_failed_changed_nothing(result, status):
    text = digest([*READ, *step("edit_file", result, status=status, path="shop/pay.py", **EDIT)])
    assert "before the change" not in text
    assert f">     {PING}" in text
    assert f"→ m5{' failed' * (status == 'error')}: {result}" in text


def test_a_file_that_was_written_anew_shows_none_of_its_old_lines():
    write = step("write_file", "ok", path="shop/pay.py", content="FREE = True")
    text = digest([*READ, *write])
    assert "price_basket" not in text
    assert "m4 write → ok\n+ FREE = True" in text


def test_a_path_that_only_ends_alike_may_be_another_file():
    write = step("write_file", "ok", path="/srv/app/shop/pay.py", content="FREE = True")
    text = digest([*READ, *write])
    assert "before m4 may have changed it" in text
    assert "# File /srv/app/shop/pay.py\nm4 write → ok\n+ FREE = True" in text


def test_a_change_that_is_still_in_the_request_outdates_the_digest_too():
    edit = step("edit_file", "ok " * 500, path="shop/pay.py", **EDIT)
    history = [HumanMessage("Stop the pings."), *READ, *lookups(5), *edit]
    fitted = ContextBudget(window=1500, counter=count).fit(history)
    assert fitted.messages[1].tool_calls == edit[0].tool_calls
    assert "m3 read, before the change in m14" in fitted.messages[0].text
    assert PING not in fitted.messages[0].text


def test_both_sides_of_a_small_edit_are_shown_whole_or_neither():
    start = "if request.user.is_authenticated and request.user.profile.is_active"
    edit = {"old_string": f"{start} or trial:", "new_string": f"{start} and paid:"}
    messages = [*step("edit_file", "ok", path="app/views.py", **edit), AIMessage("Fixed.")]
    shown = {
        (edit["old_string"] in text, edit["new_string"] in text)
        for text in (digest(messages, limit) for limit in range(70, 200, 10))
    }
    assert shown == {(False, False), (True, True)}


def test_every_changed_file_outlasts_lookups_and_a_long_path_is_given_once():
    paths = [f"/home/ana/work/store/backend/src/orders/{name}.py" for name in ("tax", "pay")]
    edits = [
        step("Edit", f"The file {path} has been updated.", file_path=path, **EDIT)
        for path in paths * 3
    ]
    text = digest([*(message for edit in edits for message in edit), *lookups(100)], 1200)
    assert [text.count(path) for path in paths] == [1, 1]
    assert "m12 edit → The file … has been updated." in text


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("create_review_comment", {"path": "shop/pay.py", "line": 3, "text": "Rename this."}),
        ("remove_background", {"file": "img/cat.png"}),
        ("http_delete", {"path": "/v1/orders/12"}),
    ],
)
def test_a_tool_that_only_sounds_like_a_change_is_shown_as_a_call(name, arguments):
    assert lines(digest(step(name, "ok", **arguments)))[0].startswith(f"m2 {name}(")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (step("write_file", "Permiso denegado.", path="shop/pay.py", content="x"), "denegado"),
        (step("write_file", {"success": False}, path="shop/pay.py", content="x"), "success=false"),
        (step("bash", "rm: Read-only file system", command="rm shop/pay.py"), "Read-only"),
        (step("bash", {"exit_code": 1, "stderr": "Busy"}, command="rm shop/pay.py"), "exit 1"),
    ],
)
def test_a_change_in_doubt_is_not_stated_as_fact(change, why):
    text = digest([*READ, *change])
    assert "before the change" not in text
    assert PING in text
    assert why in text


def test_the_rest_of_a_command_is_not_lost():
    command = "rm notes.tmp && kubectl delete ns staging"
    assert "kubectl delete ns staging" in digest(step("bash", "", command=command))


def test_appending_outdates_nothing():
    first = step("write_file", "ok", path="log.md", text="The boiler was checked.\n")
    second = step("write_file", "ok", path="log.md", text="So was the roof.\n", append=True)
    assert "boiler" in digest([*first, *second])


def test_a_file_in_another_folder_or_repository_is_another_file():
    seen = step("shell", SOURCE, command="cat pay.py", workdir="/srv/web")
    changed = step("shell", "", command="echo hi > pay.py", workdir="/srv/api")
    assert "before" not in digest([*seen, *changed])
    fetched = step("get_file_contents", SOURCE, repo="acme/web", path="shop/pay.py")
    assert "acme/web" in digest(fetched)


def test_lines_of_an_edit_that_were_apart_are_not_shown_together():
    old, new = (f"if {who}:\n    wipe()\nelse:\n    {end}()" for who, end in ["ab", "cd"])
    text = digest(step("edit_file", "ok", path="a.py", old_string=old, new_string=new))
    assert "+ if c:" in text
    assert "+     d()" in text
    assert "+ if c:\n+     d()" not in text


def test_a_traceback_is_not_the_text_of_a_file():
    trace = "Traceback (most recent call last):\nFileNotFoundError: No such file: 'a/gone.py'"
    assert "# File" not in digest(step("read_file", trace, path="a/gone.py"))
