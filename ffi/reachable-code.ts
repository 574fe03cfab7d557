// Finds the functions behind some objects: their methods, and those of the objects in their fields.

/** Far more than the parts of a run. What lies beyond is data. */
const MOST_OBJECTS = 1000;
const MOST_ELEMENTS = 8;

type Code = (...args: unknown[]) => unknown;

function partsOf(object: object): unknown[] {
  if (Array.isArray(object)) return object.slice(0, MOST_ELEMENTS);
  if (ArrayBuffer.isView(object)) return [];
  // Going by descriptors finds a getter without calling it.
  const properties = Object.values(Object.getOwnPropertyDescriptors(object));
  return [Object.getPrototypeOf(object), ...properties.map(({ get, value }) => get ?? value)];
}

export function reachableCode(roots: readonly object[]): Set<Code> {
  const objects = new Set(roots), code = new Set<Code>();
  for (const object of objects) {
    for (const part of partsOf(object)) {
      if (typeof part === "function") code.add(part as Code);
      else if (typeof part === "object" && part !== null && objects.size < MOST_OBJECTS) objects.add(part);
    }
  }
  return code;
}
