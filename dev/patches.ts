// Takes a safeguard out of the source while it is bundled, for both kinds of mutant.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Plugin } from 'esbuild';

/** In this file under src, the one occurrence of `text` gives way to `replacement`. */
export type Patch = readonly [file: string, text: string, replacement: string];

/** Throws if a patch no longer fits the source, and fails a build that does not load a patched file. */
export function patching(patches: readonly Patch[]): Plugin {
  const unloaded = new Map<string, string>();
  for (const [file, text, replacement] of patches) {
    const path = fileURLToPath(new URL(`../src/${file}`, import.meta.url));
    const pieces = (unloaded.get(path) ?? readFileSync(path, 'utf8')).split(text);
    if (pieces.length !== 2) throw new Error(`src/${file} must hold \`${text}\` exactly once. Update its mutant.`);
    unloaded.set(path, pieces.join(replacement));
  }
  return {
    name: 'patching',
    setup(bundler) {
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const contents = unloaded.get(path);
        return unloaded.delete(path) ? { contents, loader: 'ts' } : undefined;
      });
      bundler.onEnd(() => ({
        errors: Array.from(unloaded.keys(), (path) => ({ text: `The bundle does not load ${path}.` })),
      }));
    },
  };
}
