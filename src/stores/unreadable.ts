import { StoreError } from '../core/store/store.js';

export const FORMAT = '1';

export function damaged(name: string): StoreError {
  return new StoreError('unreadable', `The record's \`${name}\` is damaged. Restore it, or delete it to free the key.`);
}

export function checkFormat(format: string | undefined, name = 'format'): void {
  if (Number(format) > Number(FORMAT)) {
    throw new StoreError('unreadable', 'The record was written by a later version of oncekey. Upgrade this one.');
  }
  if (format !== FORMAT) throw damaged(name);
}
