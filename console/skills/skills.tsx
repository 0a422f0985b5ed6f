import { useNavigate } from '@tanstack/react-router';
import { Upload } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Skill, SkillVersion } from '../../src/wire/skills.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { Delete, Download } from '../resources/actions.js';
import { actionsColumn, CREATED, ID, nameColumn, UPDATED } from '../resources/cells.js';
import { Switch } from '../resources/fields.js';
import { paged, SKILLS } from '../resources/kinds.js';
import { DetailPage, ListPage } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Badge } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';
import { ChooseFiles, partsOf } from './chosen-files.js';

const SOURCES = { file: 'A zip, or a SKILL.md alone', folder: 'A folder' };

function UploadSkill({ label, path }: { label: string; path: string }): ReactNode {
  const navigate = useNavigate();
  const upload = async (form: FormData): Promise<void> => {
    const body = partsOf(form.getAll('files').filter((file) => file instanceof File));
    const made = await api.post<Skill | SkillVersion>(path, { body });
    if (made.type === 'skill') await navigate({ to: '/skills/$id', params: { id: made.id } });
  };
  return (
    <Action label={label} title={label} submit="Upload" kind="primary" icon={Upload} onSubmit={upload}>
      <Switch label="From" options={SOURCES}>
        {(source) => <ChooseFiles key={source} isFolder={source === 'folder'} />}
      </Switch>
    </Action>
  );
}

function sourceOf({ source }: Skill): string {
  return source.type === 'custom' ? 'This workspace' : 'All workspaces';
}

export function Skills(): ReactNode {
  return (
    <ListPage<Skill>
      kind={SKILLS}
      description="Instructions and scripts that an agent reads when a task calls for them."
      archived={false}
      create={<UploadSkill label="Upload a skill" path={SKILLS.path} />}
      columns={[nameColumn(SKILLS), { name: 'Shared with', cell: sourceOf }, ID, UPDATED]}
    >
      A skill is a folder with a <code>SKILL.md</code>. Upload one, and then choose it when you edit an agent.
    </ListPage>
  );
}

export function SkillPage(): ReactNode {
  const { isAdmin } = useAccess();
  const mayChange = ({ source }: Skill): boolean => isAdmin || source.type === 'custom';
  return (
    <DetailPage<Skill>
      kind={SKILLS}
      facts={(skill) => ({ 'Shared with': sourceOf(skill) })}
      actions={(skill, path) =>
        mayChange(skill) && (
          <>
            <Delete path={path} name={skill.display_name} leaveTo={SKILLS.page}>
              An agent that names it can start no new session. Sessions that have it keep it.
            </Delete>
            <UploadSkill label="Upload a version" path={`${path}/versions`} />
          </>
        )
      }
    >
      {(skill, path) => (
        <Section title="Versions">
          <PagedTable<SkillVersion>
            {...paged<SkillVersion>(`${path}/versions`)}
            label="Versions"
            empty={null}
            columns={[
              {
                name: 'Description',
                is: ['grows'],
                cell: ({ id, description }) => (
                  <div className="prewrap">
                    {description} {id === skill.latest_version_id && <Badge tone="good">Latest</Badge>}
                  </div>
                ),
              },
              ID,
              CREATED,
              actionsColumn(({ id, name }) => (
                <>
                  <Download path={`${path}/versions/${id}`} name={`${name}.zip`} />
                  {mayChange(skill) && (
                    <Delete path={`${path}/versions/${id}`} name="this version">
                      An agent that names this version can start no new session.
                    </Delete>
                  )}
                </>
              )),
            ]}
          />
        </Section>
      )}
    </DetailPage>
  );
}
