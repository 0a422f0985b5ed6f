// Large programs from apt. One install serves them all, since it takes most of the time.

import { describe, test } from 'vitest';
import { replaceSandbox } from '../support/sandboxes.js';
import { USERS } from '../support/server.js';
import { machine } from './machine.js';

// Debian 12's `cargo` is too old for a sparse index, and its newer one has another name.
const INSTALL = `touch /tmp/before; sudo apt-get update >&2
  cargo=$(apt-cache pkgnames cargo-web | grep -x cargo-web || echo cargo)
  sudo apt-get install -y postgresql chromium golang-go $cargo maven default-jdk-headless >&2
  dpkg --audit; find /var/cache/apt -type f -size +0 -newer /tmp/before; echo installed`;

const GO = `mkdir /workspace/go; cd /workspace/go; go mod init example.test/app
  echo 'package main; import "github.com/google/uuid"; func main() { print(uuid.NameSpaceDNS.String()) }' > main.go
  go get github.com/google/uuid@v1.6.0; go build; ./app 2>&1`;

const CARGO = `cargo new /workspace/rust; cd /workspace/rust; echo 'itoa = "=1.0.11"' >> Cargo.toml
  echo 'fn main() { print!("{}", itoa::Buffer::new().format(6 * 7)) }' > src/main.rs; cargo run`;

const POM = `<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>app</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies><dependency>
    <groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId><version>3.14.0</version>
  </dependency></dependencies></project>`;
const JAVA = `class App { public static void main(String[] words) {
  System.out.print(org.apache.commons.lang3.StringUtils.reverse("nevam")); } }`;
const MAVEN = `mkdir -p /workspace/java/src/main/java; cd /workspace/java
  echo '${POM}' > pom.xml; echo '${JAVA}' > src/main/java/App.java; mvn -B -q compiler:compile >&2
  java -cp target/classes:$(echo ~/.m2/repository/org/apache/commons/commons-lang3/3.14.0/*.jar) App`;

const NEW_DATABASE = `sudo service postgresql start >&2
  sudo -u postgres createuser agent; sudo su - postgres -c 'createdb --owner agent agent'
  sudo runuser -u postgres -- psql -Atc 'show server_encoding'
  psql -qc "create table notes as select 'café' as note"
  sudo pg_ctlcluster $(ls /etc/postgresql) main restart
  psql -Atc "insert into notes values ('thé')"`;
const SAME_DATABASE = `sudo service postgresql start >&2; psql -Atc 'select upper(note) from notes'`;

const SCREENSHOT = `mkdir /workspace/site; cd /workspace/site
  echo '<h1>Hello</h1><script>document.body.style.background = "rgb(1, 2, 250)"</script>' > index.html
  python -m http.server 8000 >&2 & trap "kill $!" EXIT
  curl -s --retry 20 --retry-connrefused --retry-delay 1 localhost:8000 >&2
  chromium --headless --window-size=640,480 --screenshot=page.png http://localhost:8000 >&2
  python -c 'from PIL import Image; print(Image.open("page.png").getpixel((320, 200))[:3])'`;

describe.each(USERS)('a server run by an ordinary user: %s', (ordinaryUser) => {
  test('Go, Cargo, Maven, PostgreSQL and Chromium install and work, and outlast their sandbox', async () => {
    const { cuttle, prints, showsImage } = await machine(ordinaryUser);
    await prints(INSTALL, 'installed');
    await prints(GO, '6ba7b810-9dad-11d1-80b4-00c04fd430c8');
    await prints(CARGO, '42');
    await prints(MAVEN, 'maven');
    await prints(NEW_DATABASE, 'UTF8\nINSERT 0 1');

    // PostgreSQL is still running, so it leaves its pid file and has to recover.
    await replaceSandbox(cuttle.server);
    await prints(SAME_DATABASE, 'CAFÉ\nTHÉ');
    await prints(SCREENSHOT, '(1, 2, 250)');
    await showsImage('site/page.png', 640, 480);
  });
});
