// valibot, loaded by its path so that it is found inside a compiled omp too.

import { join } from "node:path";
import { checkDependencies, findPackage } from "../install";

const packageDirectory = findPackage("valibot");
if (!packageDirectory) throw new Error(checkDependencies());

export const v: typeof import("valibot") = await import(join(packageDirectory, "dist/index.mjs"));
