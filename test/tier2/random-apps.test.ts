import { checkRandomApps } from '../adapters/random-apps.js';

checkRandomApps(251, 750);
