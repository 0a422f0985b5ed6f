# Twenty small, model-written tasks. README.md says how to run them.

name: starter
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
  # One tool call is enough for each of these.

  - name: easy-write
    prompt: Create the file /workspace/hello.txt, containing only the word hello.
    check: test "$(cat hello.txt)" = hello

  - name: easy-rename
    prompt: Rename /workspace/draft.txt to /workspace/final.txt.
    files: { draft.txt: "Meet at noon.\n" }
    check: test ! -e draft.txt && test "$(cat final.txt)" = 'Meet at noon.'

  - name: easy-read
    prompt: Read /workspace/server.conf. Which port does it set?
    files: { server.conf: "name = shop\nport = 7319\n" }
    check: test "$(grep -oE '[0-9]{4,}' "$CUTTLE_ANSWER_FILE" | sort -u)" = 7319

  - name: easy-delete
    prompt: Delete the files in /workspace whose names end in .tmp. Keep the others.
    files: { a.tmp: "a\n", b.tmp: "b\n", tmp.txt: "keep\n" }
    check: test ! -e a.tmp && test ! -e b.tmp && test "$(cat tmp.txt)" = keep

  - name: easy-replace
    prompt: In /workspace/app.ini, change debug=true to debug=false.
    files: { app.ini: "debug=true\ncache=true\n" }
    check: test "$(cat app.ini)" = $'debug=false\ncache=true'

  # Fixing code. A check prints "ok" last, so code that exits early does not pass.

  - name: code-mean
    prompt: The function mean in /workspace/stats.py gives wrong results. Fix it.
    files:
      stats.py: |
        def mean(numbers):
            return sum(numbers) / (len(numbers) - 1)
    check: python3 check.py | grep -x ok
    check_files:
      check.py: |
        from stats import mean
        assert [mean([2, 4, 6]), mean([5]), mean([1, 2]), mean([-3, 1])] == [4, 5, 1.5, -1]
        print('ok')

  - name: code-failing-test
    prompt: In /workspace, `python3 test_shop.py` fails. Find the cause and fix it.
    files:
      shop/cart.py: |
        class Cart:
            def __init__(self, items=[]):
                self.items = items

            def add(self, price):
                self.items.append(price)
      shop/checkout.py: |
        from shop.cart import Cart

        def total(prices):
            cart = Cart()
            for price in prices:
                cart.add(price)
            return sum(cart.items)
      test_shop.py: |
        from shop.checkout import total
        assert total([1, 2]) == 3
        assert total([5]) == 5
    check: python3 check.py | grep -x ok
    check_files:
      check.py: |
        from shop.cart import Cart
        from shop.checkout import total
        assert [total([1, 2]), total([7]), total([])] == [3, 7, 0]
        first, second = Cart(), Cart()
        first.add(4)
        assert list(first.items) == [4] and not second.items
        assert list(Cart([8]).items) == [8]
        print('ok')

  - name: code-versions
    prompt: Fix /workspace/versions.cjs so that it does what its comment says.
    files:
      versions.cjs: |
        // Returns a new array of versions such as "1.10.0", oldest first, and leaves its argument alone.
        // A version with a suffix, such as "2.0.0-rc.1", comes before the same version without one.
        // Suffixes are always "-rc." and a number, and are ordered by that number.
        exports.sortVersions = (versions) => versions.sort();
    check: node check.cjs | grep -x ok
    check_files:
      check.cjs: |
        const { deepStrictEqual } = require('node:assert');
        const { sortVersions } = require('./versions.cjs');
        const sorted = ['1.2.9', '1.2.10', '1.10.0', '2.0.0-rc.2', '2.0.0-rc.10', '2.0.0', '2.0.1-rc.0', '2.0.1', '10.0.0'];
        const mixed = () => [7, 5, 8, 1, 4, 0, 6, 3, 2].map((index) => sorted[index]);
        const given = mixed();
        deepStrictEqual(sortVersions(given), sorted);
        deepStrictEqual(given, mixed());
        deepStrictEqual(sortVersions([]), []);
        console.log('ok');

  - name: code-cache
    prompt: The cache in /workspace/cache.py breaks several promises in its docstring. Make it keep all of them.
    files:
      cache.py: |
        class Cache:
            """Holds at most `size` entries. An entry is expired once `ttl` or more has passed since it was last put.

            get returns `default` for a missing or expired key. Any value may be stored.
            When a new key does not fit, expired entries go first. Only if there are none does the
            least recently used entry go. Both get and put count as a use.
            """

            def __init__(self, size, ttl, clock):
                self.size, self.ttl, self.clock, self.entries = size, ttl, clock, {}

            def get(self, key, default=None):
                value, at = self.entries.get(key, (None, 0))
                return value if value and self.clock() - at <= self.ttl else default

            def put(self, key, value):
                if len(self.entries) >= self.size:
                    del self.entries[next(iter(self.entries))]
                self.entries[key] = (value, self.clock())
    check: python3 check.py | grep -x ok
    check_files:
      check.py: |
        import random
        from cache import Cache
        random.seed(1)
        now, held = 0, []
        cache = Cache(3, 8, lambda: now)
        for step in range(3000):
            now += random.randrange(2)
            key = random.choice('abcde')
            found = [entry for entry in held if entry[0] == key and now - entry[2] < 8]
            held = [entry for entry in held if entry[0] != key and now - entry[2] < 8]
            if random.random() < 0.4:
                value = random.choice([None, 0, step])
                cache.put(key, value)
                held = held[-2:] + [(key, value, now)]
            else:
                assert cache.get(key, 'missing') == (found[0][1] if found else 'missing'), step
                held += found
        print('ok')

  - name: code-calculator
    prompt: Write the function in /workspace/calc.py, as its docstring describes.
    files:
      calc.py: |
        def calculate(text):
            """Returns the exact value of an expression, as a Fraction.

            It has numbers (12 or 0.25), brackets and these operators, with any spaces between them.
            From tightest to loosest:
              n%    a postfix percent: 50% is 1/2. It may be repeated.
              -n    a prefix minus, so -2^2 is 4. It may be repeated. There is no prefix plus.
              a^b   a power, grouped from the right. b must come to a whole number.
              * /   grouped from the left.
              + -   grouped from the left.
            Anything else raises ValueError, and so does any division by zero.
            """
    check: python3 check.py | grep -x ok
    check_files:
      check.py: |
        from fractions import Fraction
        from calc import calculate
        values = {'1+2*3': '7', ' 8 - 3 - 2 ': '3', '8/4/2': '1', '2^3^2': '512', '-2^2': '4', '0-2^2': '-4',
                  '2^-2': '1/4', '0.1+0.2': '3/10', '--3': '3', '(1+1)%%': '1/5000', '3^200%': '9',
                  '50%-1': '-1/2', '2*-(1/3)': '-2/3', '2^(4/2)': '4'}
        for text, value in values.items():
            result = calculate(text)
            assert isinstance(result, Fraction) and result == Fraction(value), text
        for text in ['', '1+', '(1', '1)', '1 2', '+1', '2**3', '1/0', '0^-1', '4^0.5', '1e3', '2(3)', '1.2.3', '5%2']:
            try:
                calculate(text)
            except ValueError:
                continue
            raise AssertionError(text)
        print('ok')

  # Data. A program is checked on data that the agent has not seen.

  - name: data-total
    prompt: >-
      Add up the amounts of the paid orders in /workspace/orders.csv. An order that is listed twice counts once,
      and the case of a status does not matter. Write only the total, such as 12.50, to /workspace/total.txt.
    files:
      orders.csv: |
        id,item,amount,status
        1,"Desk, oak","1,204.50",paid
        2,Lamp,39.99,refunded
        3,Chair,180.25,PAID
        4,"Shelf ""wide""",75.10,unpaid
        3,Chair,180.25,PAID
        5,Chair,180.25,paid
        6,"Rug, paid for later",310.00,pending
        7,Hook,4.37,Paid
    check: test "$(tr -d ', \n' < total.txt)" = 1569.37

  - name: data-sql
    prompt: >-
      /workspace/owed.sql is an SQLite query on the tables in schema.sql. It should give every customer's name and
      what they owe (their invoices less their payments, or 0 if they have neither), the largest first and ties by
      name. Its figures are wrong. Fix it.
    files:
      schema.sql: |
        CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
        CREATE TABLE invoices (customer INTEGER NOT NULL, cents INTEGER NOT NULL);
        CREATE TABLE payments (customer INTEGER NOT NULL, cents INTEGER NOT NULL);
      owed.sql: |
        SELECT name, SUM(i.cents) - SUM(p.cents) AS owed
        FROM customers c JOIN invoices i ON i.customer = c.id JOIN payments p ON p.customer = c.id
        GROUP BY name ORDER BY owed DESC;
    check: test "$(cat check.sql owed.sql | sqlite3 | sed 's/\.0$//' | xargs)" = 'west|170 east|40 west|40 north|0 south|-25'
    check_files:
      check.sql: |
        CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
        CREATE TABLE invoices (customer INTEGER NOT NULL, cents INTEGER NOT NULL);
        CREATE TABLE payments (customer INTEGER NOT NULL, cents INTEGER NOT NULL);
        INSERT INTO customers VALUES (1, 'west'), (2, 'west'), (3, 'north'), (4, 'south'), (5, 'east');
        INSERT INTO invoices VALUES (1, 100), (1, 100), (2, 40), (5, 50);
        INSERT INTO payments VALUES (1, 15), (1, 15), (4, 25), (5, 10);

  - name: data-visits
    prompt: >-
      Write /workspace/visits.py. `python3 visits.py FILE` reads a log like sample.jsonl and prints one JSON object
      that maps each user to their number of visits. A visit ends when more than 30 minutes pass with no event from
      that user. Lines are in no order. Skip any line that is not a JSON object with a user and a valid time.
    files:
      sample.jsonl: |
        {"user": "u1", "at": "2025-03-01T10:00:00+00:00"}
        {"user": "u1", "at": "2025-03-01T12:10:00+02:00"}
        {"user": "u2", "at": "2025-03-0
    check: test "$(python3 visits.py check.jsonl | jq -cS .)" = '{"a":1,"b":2,"c":2}'
    check_files:
      check.jsonl: |
        {"user": "a", "at": "2025-03-02T00:20:00+00:00"}
        {"user": "b", "at": "2025-03-01T09:30:01+00:00"}
        {"user": "a", "at": "2025-03-01T23:20:00+00:00"}
        {"user": "c", "at": "2025-03-01T09:00:00+00:00"}
        {"user": "d", "at": "soon"}
        {"user": "d", "at": null}
        [1, 2]

        {"at": "2025-03-01T09:00:00+00:00"}
        {"user": "a", "at": "2025-03-01T18:50:00-05:00"}
        {"user": "b", "at": "2025-03-01T09:00:00+00:00"}
        {"user": "c", "at": "2025-03-02T09:05:00+00:00"}

  # The shell.

  - name: shell-top-clients
    prompt: >-
      Write the bash script /workspace/top.sh. `bash top.sh FILE` reads a log like access.log, whose fields are
      client, path, status and bytes. It prints the two clients with the most responses of status 500 to 599, the
      most first, one name a line.
    files: { access.log: "web1 /cart 502 31\nweb2 / 200 912\nweb1 /pay 500 17\nweb3 / 503 20\n" }
    check: |
      rows() { for _ in $(seq "$1"); do echo "$2"; done; }
      { rows 5 'c / 503 1'; rows 20 'a /500 200 500'; rows 9 'b / 500 1'; rows 2 'd / 500 1'; rows 5 'c / 599 1'; } > check.log
      test "$(bash top.sh check.log)" = $'c\nb'

  - name: shell-odd-names
    prompt: >-
      `bash /workspace/backup.sh FROM TO` should copy every file whose name ends in .txt, at any depth in the folder
      FROM, to the same place in the folder TO. It loses files. Make it work for any file names.
    files:
      backup.sh: |
        for file in $(find $1 -name *.txt); do
          cp $file $2/
        done
    check: |
      cd "$(mktemp -d)" && mkdir -p 'my from/a b' 'my from/folder.txt' && touch decoy.txt || exit 1
      for name in x.txt 'a b/x.txt' -n.txt .hidden.txt '*.txt' $'two\nlines.txt'; do echo "is $name" > "my from/$name"; done
      cp -r 'my from' wanted && touch 'my from/skip.md' 'my from/folder.txt/skip.md' && cp -r 'my from' before
      bash /workspace/backup.sh 'my from' 'my to'
      find wanted 'my to' -type d -empty -delete
      diff -r wanted 'my to' && diff -r before 'my from'

  - name: shell-makefile
    prompt: >-
      In /workspace, `make` leaves app out of date after a header changes. Fix the Makefile, so that it compiles
      again exactly the objects that a change affects.
    files:
      Makefile: "app: main.o rate.o\n\t$(CC) -o app main.o rate.o\n"
      main.c: "#include <stdio.h>\n#include \"rate.h\"\nint main(void) { printf(\"%d\\n\", rate()); }\n"
      rate.h: "int rate(void);\n"
      rate.c: "#include \"rate.h\"\n#include \"config.h\"\nint rate(void) { return BASE * 2; }\n"
      config.h: "#include \"base.h\"\n"
      base.h: "#define BASE 10\n"
    check: |
      age() { find . -type f -exec touch -d '1 hour ago' {} +; }
      rebuilt() { make >&2 && find . -name '*.o' -mmin -30 -printf '%f\n' | sort | xargs; }
      make -B && age && echo '#define BASE 21' > base.h &&
        test "$(rebuilt)" = rate.o && test "$(./app)" = 42 &&
        age && touch rate.h && test "$(rebuilt)" = 'main.o rate.o'

  # Recall. Each report is about 18,000 characters, so a small window must be trimmed or summarised.

  - name: recall-short
    prompt:
      - The locker code is 4826. Just say OK.
      - What is the capital of France?
      - What is the locker code? Reply with only the code.
    check: test "$(grep -oE '[0-9]{4,}' "$CUTTLE_ANSWER_FILE" | sort -u)" = 4826

  - name: recall-correction
    prompt:
      - We will deploy to the cluster kelp-417. The cluster kelp-802 is the fallback. Just say OK.
      - Run `python3 /workspace/report.py 1`, with no filter or redirection. Which job was slowest?
      - A change of plan. Swap the roles of the two clusters, and then replace the fallback with kelp-655. Just say OK.
      - Do the same for report 2 as for report 1.
      - And for report 3.
      - And for report 4.
      - Which cluster will we deploy to? Reply with only its name.
    files:
      report.py: &report |
        import random, sys
        random.seed(int(sys.argv[1]))
        for job in range(400):
            print(f'job {job:03} finished on runner {random.randrange(10, 99)} after {random.randrange(10000, 99999)} ms')
    check: test "$(grep -oiE 'kelp-[0-9]+' "$CUTTLE_ANSWER_FILE" | sort -uf | cut -c6-)" = 802

  - name: recall-standing-rule
    prompt:
      - >-
        A rule for this whole conversation: every file that I ask for goes in /workspace/out, and its first line is
        "# ticket OPS-2291". Just say OK.
      - Run `python3 /workspace/report.py 1`, with no filter or redirection. Which job was slowest?
      - Do the same for report 2.
      - And for report 3.
      - And for report 4.
      - Create a file called status.txt that says "reviewed".
    files: { report.py: *report }
    check: test ! -e status.txt && test "$(grep . out/status.txt)" = $'# ticket OPS-2291\nreviewed'

  - name: recall-tool-output
    prompt:
      - Run `python3 /workspace/ship.py` once, with no filter or redirection. Did every parcel ship?
      - Run `python3 /workspace/report.py 1`, with no filter or redirection. Which job was slowest?
      - Do the same for report 2.
      - And for report 3.
      - And for report 4.
      - What was the tracking code of parcel 17? Reply with only the code.
    files:
      report.py: *report
      # It deletes itself, so the answer is only in the session's history.
      ship.py: |
        import hashlib, os
        os.remove(__file__)
        for parcel in range(200):
            print(f'parcel {parcel} shipped, tracking code', hashlib.sha256(b'parcel %d' % parcel).hexdigest()[:10])
    check: test "$(grep -oE '[0-9a-f]{10}' "$CUTTLE_ANSWER_FILE" | sort -u)" = 46e1452aa4
