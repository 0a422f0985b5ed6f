/** What `allow_package_managers` opens besides mirrors: the public code hosts, and each package manager's default registries. */
export const PACKAGE_HOSTS = `
  github.com api.github.com codeload.github.com *.githubusercontent.com gitlab.com bitbucket.org
  registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org
  pypi.org files.pythonhosted.org crates.io index.crates.io static.crates.io static.rust-lang.org
  proxy.golang.org sum.golang.org go.dev repo.maven.apache.org repo1.maven.org
  plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org rubygems.org index.rubygems.org
  packagist.org repo.packagist.org deb.debian.org security.debian.org
  archive.ubuntu.com *.archive.ubuntu.com security.ubuntu.com ports.ubuntu.com
  registry-1.docker.io auth.docker.io production.cloudflare.docker.com ghcr.io`
  .trim()
  .split(/\s+/);
