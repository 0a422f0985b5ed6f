// Before 3.9, no variable can name a settings file to Maven. It can be given a `conf` folder in place of its own.

import { SETTINGS_DIR } from '../../runner/protocol.js';
import type { MavenMirror } from './manager-files.js';

export const MAVEN_CONF_OPTION = `-Dmaven.conf=${SETTINGS_DIR}/maven`;

/** As in Maven's own settings, a repository on plain HTTP is refused. */
const HTTP_BLOCKER = {
  id: 'maven-default-http-blocker',
  mirrorOf: 'external:http:*',
  url: 'http://0.0.0.0/',
  blocked: 'true',
};

/** Maven does not start without this folder. These keep its output as it usually is. */
const LOGGING = [
  'showThreadName=false',
  'showLogName=false',
  'logFile=System.out',
  'cacheOutputStream=true',
  'levelInBrackets=true',
  'warnLevelString=WARNING',
  'log.Sisu=info',
  'log.org.apache.http=off',
  'log.org.apache.maven.wagon.providers.http.httpclient=off',
].map((setting) => `org.slf4j.simpleLogger.${setting}\n`);

/** The files of that folder. */
export function mavenConf(mirrors: MavenMirror[]): Record<string, string> {
  const elements = [...mirrors, HTTP_BLOCKER].map((mirror) => {
    const fields = Object.entries(mirror).flatMap(([name, value]) =>
      value ? `<${name}>${value}</${name}>` : [],
    );
    return `<mirror>${fields.join('')}</mirror>\n`;
  });
  return {
    [encodeURIComponent('maven/settings.xml')]:
      `<settings><mirrors>\n${elements.join('')}</mirrors></settings>\n`,
    [encodeURIComponent('maven/logging/simplelogger.properties')]: LOGGING.join(''),
  };
}
