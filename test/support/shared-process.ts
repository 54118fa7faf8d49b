// Runs before each test file that shares its process, so that nothing it changes there reaches the next file.
import { afterAll, vi } from 'vitest';

// @hono/node-server replaces these two with classes of its own.
const { Request, Response } = globalThis;

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  Object.defineProperties(globalThis, { Request: { value: Request }, Response: { value: Response } });
});
