import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { DREAM_KEY } from '../../src/wire/dream-facts.js';
import { ifVisible } from '../../src/wire/names.js';
import type { SessionResource } from '../../src/wire/sessions.js';
import { Check } from '../resources/fields.js';
import { paged } from '../resources/kinds.js';
import { TextFilter } from '../sessions/text-filter.js';
import { Button } from '../ui/button.js';
import { Time } from '../ui/labels.js';
import { Loaded } from '../ui/states.js';
import { Picker, type PickerProps } from './picker.js';

const MOST = 100;

/** Its value is session ids. At first it offers the newest sessions that had this memory store. */
export function SessionPicker({
  storeId,
  value,
  onChange,
}: PickerProps<string> & { storeId: string }): ReactNode {
  const [words, setWords] = useState('');
  const [isOfStore, setOfStore] = useState(true);
  const { queryKey, load } = paged<SessionResource>('/v1/sessions', {
    limit: MOST,
    include_archived: true,
    query: words.trim() || undefined,
    memory_store_id: isOfStore ? storeId : undefined,
  });
  const query = useQuery({
    queryKey: ['choices', ...queryKey],
    queryFn: async () => (await load()).data.filter(({ metadata }) => !(DREAM_KEY in metadata)),
    placeholderData: keepPreviousData,
  });
  const add = (ids: string[]): void => onChange([...new Set([...value, ...ids])].slice(0, MOST));
  return (
    <Picker label="Sessions to read" hint={`${value.length} chosen, of at most ${MOST}.`}>
      <div className="row" data-kept>
        <TextFilter
          aria-label="Search sessions"
          placeholder="Search"
          maxLength={500}
          value={words}
          onChange={setWords}
          onKeyDown={(event) => event.key === 'Enter' && event.preventDefault()}
        />
        <Check
          label="Only those that had this store"
          checked={isOfStore}
          onChange={() => setOfStore(!isOfStore)}
        />
        <Button kind="quiet" onClick={() => add(query.data?.map(({ id }) => id) ?? [])}>
          Choose all
        </Button>
        <Button kind="quiet" onClick={() => onChange([])}>
          Clear
        </Button>
      </div>
      <Loaded query={query}>
        {(sessions) => (
          <div className="offered">
            {sessions.length === 0 && <p className="muted">No session matches.</p>}
            {sessions.map(({ id, title, agent, created_at }) => (
              <label key={id} className="check">
                <input
                  type="checkbox"
                  checked={value.includes(id)}
                  onChange={({ target }) =>
                    target.checked ? add([id]) : onChange(value.filter((each) => each !== id))
                  }
                />
                <span className="truncate">{ifVisible(title) ?? `${agent.name}, ${id}`}</span>
                <span className="muted">
                  <Time at={created_at} />
                </span>
              </label>
            ))}
          </div>
        )}
      </Loaded>
    </Picker>
  );
}
