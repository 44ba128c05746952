// npm run nights -- [count] [seed]

import { checkNights } from "./promises";

const [count = 100_000, seed = 1] = process.argv.slice(2).map(Number);
const { phases, decisions } = await checkNights(count, seed);
console.log(
	`${count} nights passed with seed ${seed}, through ${phases.size} phases and ${decisions.resumed} resumes.`,
);
