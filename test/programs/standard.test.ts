// What the standard system comes with.

import { describe, test } from 'vitest';
import { USERS } from '../support/server.js';
import { machine } from './machine.js';

const REPORT = `import docx, matplotlib.pyplot as plt, pandas, pptx, pypdf
from reportlab.pdfgen.canvas import Canvas

sales = pandas.read_csv("sales.csv").groupby("city").sum()
sales.plot.bar(figsize=(4, 3))
plt.savefig("chart.png", dpi=100)
title = f"Zürich sold {sales.sold['Zürich']}"

sales.to_excel("report.xlsx")
print(pandas.read_excel("report.xlsx").sold.tolist())

document = docx.Document()
document.add_heading(title)
document.add_picture("chart.png")
document.save("report.docx")
print(docx.Document("report.docx").paragraphs[0].text)

deck = pptx.Presentation()
deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
deck.save("report.pptx")
print(pptx.Presentation("report.pptx").slides[0].shapes.title.text)

page = Canvas("report.pdf")
page.drawString(72, 720, title)
page.drawImage("chart.png", 72, 360)
page.save()
print(pypdf.PdfReader("report.pdf").pages[0].extract_text().strip())`;

const whereIs = (module: string) => `-c 'import ${module}; print(${module}.__file__.split("/lib/")[0])'`;

describe.each(USERS)('a server run by an ordinary user: %s', (ordinaryUser) => {
  test('a CSV becomes a chart, a spreadsheet, a document, slides and a PDF', async () => {
    const { call, prints, showsImage } = await machine(ordinaryUser);
    await call('write', { file_path: 'sales.csv', content: 'city,sold\nZürich,3\nOslo,5\nZürich,4\n' });
    await call('write', { file_path: 'report.py', content: REPORT });
    await prints('python report.py 2>&1', `[5, 7]${'\nZürich sold 7'.repeat(3)}`);
    await showsImage('chart.png', 400, 300);
  });

  test('pip installs for the user, for the system and in a venv', async () => {
    const { prints } = await machine(ordinaryUser);
    await prints(
      `pip install cowsay==6.1 >&2; cowsay --version >&2; python ${whereIs('cowsay')}`,
      '/home/agent/.local',
    );
    await prints(`sudo pip install iniconfig==2.0.0 >&2; python ${whereIs('iniconfig')}`, '/usr/local');
    await prints(
      `python -m venv env; . env/bin/activate; pip install toml==0.10.2 >&2; python ${whereIs('toml')}`,
      '/workspace/env',
    );
  });

  test('npm installs in a project, for the user and for the system, and compiles an addon', async () => {
    const { prints } = await machine(ordinaryUser);
    await prints(`npm install is-number@7.0.0 >&2; node -p 'require("is-number")("7")'`, 'true');
    await prints(
      'npm install -g semver@7.6.3 >&2; type -P semver; semver -i 1.0.0',
      '/home/agent/.local/bin/semver\n1.0.1',
    );
    await prints(
      'sudo npm install -g json5@2.2.3 >&2; type -P json5; json5 <<< {a:1}',
      '/usr/local/bin/json5\n{"a":1}',
    );
    // With the system's own headers, since Node's site is no registry and has no mirror.
    await prints(
      `npm install --ignore-scripts bufferutil@4.0.9 >&2; cd node_modules/bufferutil
      npm_config_nodedir=/usr/local npm exec -c 'node-gyp rebuild' >&2
      node -p 'typeof require("./build/Release/bufferutil.node").mask'`,
      'function',
    );
  });

  test('sudo and the proxy are found from a login shell, and with no variables', async () => {
    const { prints } = await machine(ordinaryUser);
    await prints(
      `bash -lc 'type -P sudo node service'`,
      '/opt/cuttle/bin/sudo\n/opt/cuttle/bin/node\n/usr/sbin/service',
    );
    await prints('env -i /usr/bin/sudo apt-get install -y hello >&2; hello', 'Hello, world!');
    await prints('env PATH=/usr/bin sudo useradd guest; id -un guest', 'guest');
    await prints(`sudo su - -c 'npm view is-number@7.0.0 version'`, '7.0.0');
  });

  test('git works in a repository that root made', async () => {
    const { prints } = await machine(ordinaryUser);
    await prints(
      'sudo git init -q app; git -C app commit -qm First --allow-empty; sudo git -C app log --format=%s',
      'First',
    );
  });
});
