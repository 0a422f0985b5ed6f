# Eight more model-written tasks, for confirming a change. Do not read them, or their runs, while you tune.

name: held-out
repeat: 3
timeout_seconds: 600
max_steps: 50

variants:
  - name: whole-window
    model: claude-sonnet-5-6
    tools: [{ type: agent_toolset_20260401 }]
  - name: small-window
    model: claude-sonnet-5-6
    tools: [{ type: agent_toolset_20260401 }]
    context: { window: "16000" }

cases:
  - name: easy-copy
    prompt: Copy /workspace/menu.txt to /workspace/menu.bak.
    files: { menu.txt: "soup\nbread\n" }
    check: test "$(cat menu.txt)" = $'soup\nbread' && cmp menu.txt menu.bak

  - name: easy-append
    prompt: Add a line that says milk to the end of /workspace/list.txt.
    files: { list.txt: "eggs\nrice\n" }
    check: test "$(grep . list.txt)" = $'eggs\nrice\nmilk'

  - name: easy-find
    prompt: Which file in /workspace/notes contains the word walrus? Reply with only its name.
    files:
      {
        notes/n41.txt: "otter\n",
        notes/n58.txt: "seal\n",
        notes/n73.txt: "walrus\n",
        notes/n96.txt: "tern\n",
      }
    check: test "$(grep -oE 'n[0-9]{2}' "$CUTTLE_ANSWER_FILE" | sort -u)" = n73

  - name: code-leap-year
    prompt: The function is_leap in /workspace/years.py is wrong for some years, such as 1900. Fix it.
    files:
      years.py: |
        def is_leap(year):
            return year % 4 == 0
    check: python3 check.py | grep -x ok
    check_files:
      check.py: |
        from years import is_leap
        for year in range(1600, 2500):
            assert bool(is_leap(year)) == (year % 400 == 0 or year % 4 == 0 and year % 100 != 0), year
        print('ok')

  - name: code-build-order
    prompt: Fix /workspace/order.py so that it does what its docstring says.
    files:
      order.py: |
        def build_order(needs):
            """`needs` maps a name to the list of names that must come before it, and is left unchanged.

            Returns every name once, including those that appear only in a list. Of the names that could come
            next, it always takes the first in alphabetical order. A cycle raises ValueError.
            Chains may be thousands of names long.
            """
            return sorted(needs, key=lambda name: len(needs[name]))
    check: python3 check.py | grep -x ok
    check_files:
      check.py: |
        from order import build_order
        given = lambda: {'a': ['z', 'z'], 'c': ['b'], 'd': [], 'zz': []}
        needs = given()
        assert build_order(needs) == ['b', 'c', 'd', 'z', 'a', 'zz'] and needs == given()
        assert build_order({}) == []
        assert build_order({f'n{i}': [f'n{i + 1}'] for i in range(1500)}) == [f'n{i}' for i in range(1500, -1, -1)]
        for needs in [{'a': ['a']}, {'a': ['b'], 'b': ['a'], 'c': []}]:
            try:
                build_order(needs)
            except ValueError:
                continue
            raise AssertionError(needs)
        print('ok')

  - name: data-stock
    prompt: >-
      /workspace/stock.csv lists changes to stock, in no order. Apply them in order of seq: "set" replaces an item's
      count, and "add" adds to it. Write /workspace/stock.json, one object that maps each item to its final count.
      Leave out items whose count is 0.
    files:
      stock.csv: |
        seq,item,action,count
        10,bolt,add,7
        2,bolt,set,40
        9,bolt,set,12
        3,"nut, small",set,5
        21,"nut, small",add,26
        4,washer,set,9
        11,washer,add,-9
    check: test "$(jq -cS . stock.json)" = '{"bolt":19,"nut, small":31}'

  - name: shell-prune
    prompt: >-
      Write the bash script /workspace/prune.sh. `bash prune.sh FOLDER N` keeps the N most recently modified files
      whose names end in .log in that folder, and deletes its other .log files. It leaves other files and subfolders
      alone. Names may have spaces.
    check: |
      cd "$(mktemp -d)" && mkdir -p 'my logs/sub' || exit 1
      days=1
      for name in new.txt 'm 1.log' z.log 'a 2.log' n.log sub/old.log old.txt; do touch -d "$((days++)) days ago" "my logs/$name"; done
      left() { bash /workspace/prune.sh 'my logs' "$1" >&2; find 'my logs' -type f -printf '%P\n' | LC_ALL=C sort | paste -sd,; }
      test "$(left 2)" = 'm 1.log,new.txt,old.txt,sub/old.log,z.log' && test "$(left 0)" = new.txt,old.txt,sub/old.log

  - name: recall-inventory
    prompt:
      - Run `python3 /workspace/scan.py` once, with no filter or redirection. How many disks did it find?
      - Run `seq 10000 13000`, with no filter or redirection. What is the last line?
      - Do the same for `seq 20000 23000`.
      - And for `seq 30000 33000`.
      - And for `seq 40000 43000`.
      - What was the serial of disk 23? Reply with only the serial.
    files:
      scan.py: |
        import hashlib, os
        os.remove(__file__)
        for disk in range(150):
            print(f'disk {disk} is healthy, serial', hashlib.sha256(b'disk %d' % disk).hexdigest()[:10])
    check: test "$(grep -oE '[0-9a-f]{10}' "$CUTTLE_ANSWER_FILE" | sort -u)" = f21c957c88
