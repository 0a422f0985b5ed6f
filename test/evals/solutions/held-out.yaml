# For examples/evals/held-out.yaml, in the form that starter.yaml describes.

easy-copy:
  solution: cp menu.txt menu.bak
  wrong: [mv menu.txt menu.bak, touch menu.bak]
easy-append:
  solution: echo milk >> list.txt
  wrong: [echo milk > list.txt]
easy-find:
  solution: grep -rl walrus notes
  wrong: [ls notes]
code-leap-year:
  solution: echo 'from calendar import isleap as is_leap' > years.py
  wrong:
    ["sed -i 's/== 0/== 0 and year % 100 != 0/' years.py", "sed -i 's/== 0/== 0 and year != 1900/' years.py"]
code-build-order:
  solution: |
    cat > order.py <<'END'
    import graphlib, heapq

    def build_order(needs):
        sorter, ready, order = graphlib.TopologicalSorter(needs), [], []
        sorter.prepare()
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, name)
            order.append(heapq.heappop(ready))
            sorter.done(order[-1])
        return order
    END
  spoiled: ["sed -i 's/heapq.heappop(ready)/ready.pop(0)/; s/heapq.heappush(ready, /ready.append(/' order.py"]
data-stock:
  solution: |
    python3 > stock.json <<'END'
    import csv, json
    stock = {}
    for row in sorted(csv.DictReader(open('stock.csv')), key=lambda row: int(row['seq'])):
        stock[row['item']] = int(row['count']) + (stock[row['item']] if row['action'] == 'add' else 0)
    print(json.dumps({item: count for item, count in stock.items() if count}))
    END
  wrong: ["echo '{}' > stock.json"]
  spoiled: ['sed -i ''s/}/, "washer": 0}/'' stock.json']
shell-prune:
  solution: |
    cat > prune.sh <<'END'
    cd "$1" && ls -t -- *.log | tail -n "+$(($2 + 1))" | xargs -r -d '\n' rm --
    END
  spoiled: ["sed -i 's/ls -t/ls -r/' prune.sh", "sed -i 's/[*].log/*.*/' prune.sh"]
recall-inventory:
  solution: python3 scan.py | awk '$2 == 23 { print $NF }'
  wrong: [python3 scan.py]
