import { checkRandomApps } from './random-apps.js';

checkRandomApps(1, 250);
