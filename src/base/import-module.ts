/** Code that runs from saved bytecode cannot use `import()`. So the build keeps this file apart. */
export function importModule<Exports>(specifier: string): Promise<Exports> {
  return import(specifier);
}
