import './shell.css';
import { useQuery } from '@tanstack/react-query';
import { Link, Outlet } from '@tanstack/react-router';
import { LogOut, Menu, Moon, Sun, SunMoon } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { signOut } from '../api/client.js';
import { identityQuery, modelSourcesQuery } from '../api/queries.js';
import { ROLES } from '../format.js';
import { IconButton } from '../ui/button.js';
import { Dialog } from '../ui/dialog.js';
import { Loaded, Problem } from '../ui/states.js';
import { AttentionLinks } from './attention.js';
import logo from './logo.svg';
import { SignedInPerson } from './person.js';
import { SECTIONS } from './sections.js';
import { Shortcuts } from './shortcuts.js';
import { SignIn } from './sign-in.js';
import { applyTheme, savedTheme } from './theme.js';

/** What is around every page, for a browser that is signed in. */
export function Shell(): ReactNode {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const close = (): void => setMenuOpen(false);
  const signedIn = useQuery(identityQuery);
  // Read ahead, so that a form with a model in it opens at once.
  useQuery({ ...modelSourcesQuery, enabled: Boolean(signedIn.data) });
  return (
    <Loaded query={signedIn}>
      {(identity) =>
        identity === null ? (
          <SignIn />
        ) : (
          <div className="shell">
            <nav className="sidebar" aria-label="Main" data-open={isMenuOpen}>
              <a className="skip" href="#main">
                Skip to the page
              </a>
              <div className="brand">
                <Link to="/" onClick={close}>
                  <img src={logo} alt="" width={24} height={24} /> Cuttle
                </Link>
                <IconButton
                  icon={Menu}
                  label="Menu"
                  aria-expanded={isMenuOpen}
                  onClick={() => setMenuOpen(!isMenuOpen)}
                />
              </div>
              {SECTIONS.map((group) => (
                <ul key={group[0]?.path}>
                  {group
                    .filter(
                      ({ isForAdmins, isForPeople }) =>
                        !isForAdmins ||
                        identity.role === 'admin' ||
                        (isForPeople && identity.workspaces.length > 0),
                    )
                    .map(({ name, path, icon: Icon }) => (
                      <li key={path}>
                        <Link to={path} onClick={close}>
                          <Icon /> {name}
                        </Link>
                        {path === '/sessions' && <AttentionLinks onFollow={close} />}
                      </li>
                    ))}
                </ul>
              ))}
              <SignedInPerson {...identity} />
              <div className="account">
                <span title={identity.workspace_id}>{ROLES[identity.role]}</span>
                <Shortcuts />
                <ThemeButton />
                <SignOutButton />
              </div>
            </nav>
            <main id="main" tabIndex={-1}>
              <Outlet />
            </main>
          </div>
        )
      }
    </Loaded>
  );
}

function SignOutButton(): ReactNode {
  const [error, setError] = useState<unknown>();
  return (
    <>
      <IconButton icon={LogOut} label="Sign out" onClick={() => signOut().catch(setError)} />
      {error !== undefined && (
        <Dialog title="Signing out failed" onClose={() => setError(undefined)}>
          <div className="stack">
            <Problem error={error} />
            <p>This browser may still be signed in. Try again before you leave it.</p>
          </div>
        </Dialog>
      )}
    </>
  );
}

const THEMES = {
  system: { icon: SunMoon, next: 'dark' },
  dark: { icon: Moon, next: 'light' },
  light: { icon: Sun, next: 'system' },
} as const;

function ThemeButton(): ReactNode {
  const [theme, setTheme] = useState(savedTheme);
  const { icon, next } = THEMES[theme];
  const change = (): void => {
    applyTheme(next);
    setTheme(next);
  };
  return <IconButton icon={icon} label={`Theme: ${theme}. Switch to ${next}`} onClick={change} />;
}
