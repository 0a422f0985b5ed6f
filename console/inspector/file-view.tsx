import { useMutation, useQuery } from '@tanstack/react-query';
import { Download, FileQuestion } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { decodeTextFile } from '../../src/wire/text-file.js';
import { api, download } from '../api/client.js';
import { bytes } from '../format.js';
import { Button } from '../ui/button.js';
import { Code, languageOf } from '../ui/code.js';
import { Empty, Loaded, Problem } from '../ui/states.js';

/** SVG is a document, which can hold script, so it is shown as its text. */
const RASTER = /^(png|jpe?g|gif|webp|avif|bmp)$/;
const MAX_BYTES = { text: 1_000_000, image: 20_000_000 };
/** Beyond this many characters, only a file's first lines are highlighted, and they are shown first. */
const LONG_TEXT = 20_000;

type Preview = { size: number } & (
  | { type: 'text'; text: string }
  | { type: 'image'; image: Blob }
  | { type: 'none'; why: string }
);

export function FileView({ url, name }: { url: string; name: string }): ReactNode {
  const query = useQuery({
    queryKey: ['file', url],
    queryFn: ({ signal }) => preview(url, languageOf(name), signal),
    staleTime: 'static',
    gcTime: 10_000,
  });
  const saving = useMutation({ mutationFn: () => download(url, name) });
  return (
    <Loaded query={query}>
      {(file) => (
        <>
          <div className="bar">
            <span className="muted">{bytes(file.size)}</span>
            <Button icon={Download} disabled={saving.isPending} onClick={() => saving.mutate()}>
              Download
            </Button>
          </div>
          <Problem error={saving.error} />
          {file.type === 'text' && (
            <Code
              text={file.text}
              language={languageOf(name)}
              foldAt={file.text.length > LONG_TEXT ? 120 : undefined}
            />
          )}
          {file.type === 'image' && <Picture image={file.image} name={name} />}
          {file.type === 'none' && <Empty icon={FileQuestion} title={file.why} />}
        </>
      )}
    </Loaded>
  );
}

async function preview(url: string, extension: string, signal: AbortSignal): Promise<Preview> {
  const response = await api.get(url, { signal }).asResponse();
  const type = RASTER.test(extension) ? 'image' : 'text';
  const stated = Number(response.headers.get('content-length'));
  if (stated > MAX_BYTES[type]) {
    await response.body?.cancel();
    return { type: 'none', size: stated, why: 'This file is too large to show' };
  }
  const content = await response.bytes();
  const size = content.length;
  if (size === 0) return { type: 'none', size, why: 'This file is empty' };
  if (type === 'image') return { type, size, image: new Blob([content], { type: `image/${extension}` }) };
  const text = await decodeTextFile(content);
  return text === undefined ? { type: 'none', size, why: 'This file is not text' } : { type, size, text };
}

function Picture({ image, name }: { image: Blob; name: string }): ReactNode {
  const [src, setSrc] = useState<string>();
  const [isBroken, setBroken] = useState(false);
  useEffect(() => {
    const address = URL.createObjectURL(image);
    setSrc(address);
    return () => URL.revokeObjectURL(address);
  }, [image]);
  if (isBroken) return <Empty icon={FileQuestion} title="This image cannot be read" />;
  return src && <img src={src} alt={name} onError={() => setBroken(true)} />;
}
