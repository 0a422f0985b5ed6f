import { afterAll, test } from 'vitest';
import { sandboxProviderSuite } from '../../src/testing/index.js';
import { TestServer } from '../support/server.js';

const server = new TestServer();
afterAll(() => server.destroy());

test.each(sandboxProviderSuite({ open: () => server.sandboxes() }))('$name', ({ run }) => run());
