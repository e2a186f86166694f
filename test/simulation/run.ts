import { Episode } from './episode.js';

/**
 * Plays episodes until the controller has taken that many events. It stops at a violation, and then
 * returns that episode's log. `checks` says how often each promise was put to the test.
 * Without `mayLog`, no episode keeps a log of changes.
 */
export async function simulate({ seed, events, firstEpisode = 0, mayLog = true }) {
  const total = { episodes: 0, events: 0, checks: {}, violations: [], log: [] };
  const add = (sums, counts) => {
    for (const [name, count] of Object.entries(counts)) sums[name] = (sums[name] ?? 0) + count;
  };
  while (total.events < events && total.violations.length === 0) {
    const episode = new Episode(`${seed}/${firstEpisode + total.episodes++}`, { mayLog });
    total.violations = await episode.play();
    const { counts, reports, oracle, log } = episode.sim;
    const halts = reports.filter(({ reason }) => reason === 'RolloutHalted').length;
    add(total, { ...counts, halts });
    add(total.checks, oracle.checks);
    if (total.violations.length > 0) total.log = log;
  }
  return total;
}
