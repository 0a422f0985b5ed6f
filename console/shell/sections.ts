import {
  Bot,
  Brain,
  Building2,
  CalendarClock,
  ChartColumn,
  Container,
  Files,
  FlaskConical,
  HardDrive,
  KeyRound,
  LockKeyhole,
  type LucideIcon,
  MessagesSquare,
  ScrollText,
  Server,
  Sparkles,
  Users,
  Webhook,
} from 'lucide-react';

export interface Section {
  name: string;
  path: string;
  icon: LucideIcon;
  /** Pressed after "g", it leads here. */
  key: string;
  isForAdmins?: boolean;
  /** Shown to a person whatever their role, for what is their own. */
  isForPeople?: boolean;
}

export const SECTIONS: Section[][] = [
  [
    { name: 'Sessions', path: '/sessions', icon: MessagesSquare, key: 's' },
    { name: 'Agents', path: '/agents', icon: Bot, key: 'a' },
    { name: 'Deployments', path: '/deployments', icon: CalendarClock, key: 'd' },
    { name: 'Evals', path: '/evals', icon: FlaskConical, key: 'x' },
    { name: 'Usage', path: '/usage', icon: ChartColumn, key: 'u' },
  ],
  [
    { name: 'Environments', path: '/environments', icon: Container, key: 'e' },
    { name: 'Workers', path: '/workers', icon: Server, key: 'w' },
    { name: 'Files', path: '/files', icon: Files, key: 'f' },
    { name: 'Skills', path: '/skills', icon: Sparkles, key: 'i' },
    { name: 'Memory', path: '/memory', icon: Brain, key: 'm' },
  ],
  [
    { name: 'Vaults', path: '/vaults', icon: LockKeyhole, key: 'v' },
    { name: 'Webhooks', path: '/webhooks', icon: Webhook, key: 'h' },
    { name: 'Keys', path: '/keys', icon: KeyRound, key: 'k', isForAdmins: true, isForPeople: true },
    { name: 'People', path: '/people', icon: Users, key: 'p', isForAdmins: true },
    { name: 'Workspaces', path: '/workspaces', icon: Building2, key: 'o', isForAdmins: true },
    { name: 'Audit log', path: '/audit', icon: ScrollText, key: 'l', isForAdmins: true },
    { name: 'Storage', path: '/storage', icon: HardDrive, key: 't', isForAdmins: true },
  ],
];
