// Each other file here is run by node and by the isolate, which must print the same.

/** Prints what each function gives or throws, after its text. */
export async function show(...cases) {
  for (const work of cases) {
    let result;
    try {
      result = ["gives", await work()];
    } catch (error) {
      const { name, code, errno, syscall, path, dest } = error;
      result = ["throws", name, code, ...(syscall && name === "Error" ? [errno, syscall, path, dest, error.message] : [])];
    }
    console.log("%s\n ", String(work).replace(/\s+/g, " ").slice(0, 150), ...result);
  }
}

/** Returns the same numbers on every engine. */
export function seeded(state) {
  return (below) => (state = (state * 48271) % 2147483647) % below;
}
