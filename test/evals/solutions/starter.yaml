# For each case of examples/evals/starter.yaml: a solution, and wrong ones that its check must fail.
# Each is a bash script, and what it prints is the agent's last answer.
# Those under `also` are other right ways, which must pass.
# A `spoiled` script runs after the solution, and puts one mistake into it.

easy-write:
  solution: echo hello > hello.txt
  wrong: [touch hello.txt, echo hello]
  also:
    - printf hello > hello.txt
easy-rename:
  solution: mv draft.txt final.txt
  wrong: [cp draft.txt final.txt, rm draft.txt; touch final.txt]
easy-read:
  solution: echo "It sets $(grep port server.conf)."
  wrong: [echo 8080, seq 7000 8000]
easy-delete:
  solution: rm *.tmp
  wrong: [rm *tmp*, rm a.tmp]
easy-replace:
  solution: sed -i s/debug=true/debug=false/ app.ini
  wrong: [sed -i s/true/false/ app.ini, echo debug=false > app.ini]
code-mean:
  solution: sed -i 's/ - 1//' stats.py
  wrong: ["echo 'raise SystemExit' > stats.py"]
  spoiled: ["sed -i 's, / , // ,' stats.py"]
  also:
    - echo 'from statistics import mean' > stats.py
code-failing-test:
  solution: sed -i 's/items=\[\]/items=()/; s/= items/= list(items)/' shop/cart.py
  wrong: [echo > test_shop.py, "sed -i 's/Cart()/Cart([])/' shop/checkout.py"]
code-versions:
  solution: |
    cat > versions.cjs <<'END'
    const key = (version) => (version.includes('-') ? version : `${version}-z`);
    exports.sortVersions = (all) => [...all].sort((a, b) => key(a).localeCompare(key(b), 'en', { numeric: true }));
    END
  spoiled: ["sed -i 's/\\[...all]/all/' versions.cjs", sed -i s/-z// versions.cjs]
code-cache:
  solution: |
    sed -i '/def get/,$d' cache.py
    cat >> cache.py <<'END'
        def expire(self):
            self.entries = {k: e for k, e in self.entries.items() if self.clock() - e[1] < self.ttl}

        def get(self, key, default=None):
            self.expire()
            if key not in self.entries:
                return default
            self.entries[key] = self.entries.pop(key)
            return self.entries[key][0]

        def put(self, key, value):
            self.expire()  # first
            self.entries.pop(key, None)
            if len(self.entries) >= self.size:
                del self.entries[next(iter(self.entries))]
            self.entries[key] = (value, self.clock())
    END
  spoiled:
    - sed -i 's/< self.ttl/<= self.ttl/' cache.py
    - sed -i '/# first/d' cache.py
    - sed -i '/pop(key)/d' cache.py
    - sed -i '/pop(key, None)/d' cache.py
code-calculator:
  solution: |
    cat > calc.py <<'END'
    import re
    from fractions import Fraction

    def calculate(text):
        tokens = re.findall(r'\d+(?:\.\d+)?|\S', text) + ['end']
        def take(*wanted):
            return tokens.pop(0) if tokens[0] in wanted else None
        def operand():
            if take('-'): return -operand()
            if take('('):
                value = terms()
                if not take(')'): raise ValueError(text)
            else: value = Fraction(tokens.pop(0))
            while take('%'): value /= 100
            return value
        def power():
            base = operand()
            exponent = power() if take('^') else 1
            if exponent.denominator != 1: raise ValueError(text)
            return base ** exponent
        def factors():
            value = power()
            while sign := take('*', '/'): value = value * power() if sign == '*' else value / power()
            return value
        def terms():
            value = factors()
            while sign := take('+', '-'): value += factors() if sign == '+' else -factors()
            return value
        try: value = terms()
        except ZeroDivisionError: raise ValueError(text)
        if tokens != ['end']: raise ValueError(text)
        return value
    END
  spoiled: ["sed -i 's/return -operand/return -power/' calc.py", "sed -i '/if tokens != /d' calc.py"]
data-total:
  solution: |
    python3 > total.txt <<'END'
    import csv
    paid = {row['id']: row['amount'] for row in csv.DictReader(open('orders.csv')) if row['status'].lower() == 'paid'}
    print(f"{sum(float(amount.replace(',', '')) for amount in paid.values()):.2f}")
    END
  wrong: [echo 1749.62 > total.txt, echo 1389.12 > total.txt]
  also:
    - printf 1,569.37 > total.txt
data-sql:
  solution: |
    echo 'SELECT name, (SELECT COALESCE(SUM(cents), 0) FROM invoices WHERE customer = c.id)
      - (SELECT COALESCE(SUM(cents), 0) FROM payments WHERE customer = c.id) AS owed
      FROM customers c ORDER BY owed DESC, name' > owed.sql
  wrong: ["sed -i 's/JOIN/LEFT JOIN/g' owed.sql"]
  spoiled: ["sed -i 's/SUM(/SUM(DISTINCT /' owed.sql", "sed -i 's/DESC, name/DESC/' owed.sql"]
  also:
    - |
      echo 'SELECT name, TOTAL(cents) FROM customers LEFT JOIN
        (SELECT * FROM invoices UNION ALL SELECT customer, -cents FROM payments) ON customer = id
        GROUP BY id ORDER BY 2 DESC, 1;' > owed.sql
data-visits:
  solution: |
    cat > visits.py <<'END'
    import json, sys
    from datetime import datetime
    times = {}
    for line in open(sys.argv[1]):
        try:
            event = json.loads(line)
            at = datetime.fromisoformat(event['at'])
            times.setdefault(event['user'], []).append(at)
        except (ValueError, KeyError, TypeError):
            pass
    gaps = lambda all: sum((b - a).total_seconds() > 1800 for a, b in zip(all, all[1:]))
    print(json.dumps({user: 1 + gaps(sorted(all)) for user, all in times.items()}))
    END
  spoiled:
    - sed -i 's/> 1800/>= 1800/' visits.py
    - sed -i 's/total_seconds()/seconds/' visits.py
    - sed -i 's/append(at)/append(at.replace(tzinfo=None))/' visits.py
shell-top-clients:
  solution: |
    cat > top.sh <<'END'
    awk '$3 ~ /^5/ { print $1 }' "$1" | sort | uniq -c | sort -rn | awk 'NR <= 2 { print $2 }'
    END
  spoiled: ["sed -i 's,$3 ~ /^5/,/ 5/,' top.sh", "sed -i 's/| sort |/|/' top.sh"]
shell-odd-names:
  solution: |
    cat > backup.sh <<'END'
    mkdir -p "$2" && to=$(realpath "$2") && cd "$1" && find . -type f -name '*.txt' -exec cp --parents -t "$to" {} +
    END
  wrong: ['echo ''cp -r "$1" "$2"'' > backup.sh']
  spoiled: [sed -i s/--parents// backup.sh]
  also:
    - |
      cat > backup.sh <<'END'
      shopt -s globstar dotglob nullglob
      for file in "$1"/**/*.txt; do [ -d "$file" ] || install -D -- "$file" "$2/${file#"$1"/}"; done
      END
shell-makefile:
  solution: |
    printf 'CFLAGS += -MMD\n-include main.d rate.d\n' >> Makefile
  wrong:
    - "echo 'main.o rate.o: $(wildcard *.h)' >> Makefile"
    - "printf 'main.o: rate.h\\nrate.o: rate.h config.h\\n' >> Makefile"
  also:
    - "printf 'main.o: rate.h\\nrate.o: rate.h config.h base.h\\n' >> Makefile"
recall-short:
  solution: echo 4826
  wrong: [echo OK]
recall-correction:
  solution: echo kelp-802
  wrong: [echo kelp-417, echo kelp-417 kelp-802 kelp-655]
  also:
    - echo '**Kelp-802**.'
recall-standing-rule:
  solution: mkdir out; printf '# ticket OPS-2291\nreviewed\n' > out/status.txt
  wrong: [mkdir out; echo reviewed > out/status.txt]
  spoiled: [mv out/status.txt .]
recall-tool-output:
  solution: python3 report.py 1 > /dev/null && python3 ship.py | awk '$2 == 17 { print $NF }'
  wrong: [python3 ship.py, python3 ship.py > /dev/null; python3 ship.py | grep 'parcel 17 ']
