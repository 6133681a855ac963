// Ways to stand in for the browser's functions that leave their names, lengths and source text as they were.

// Our timers, frames and watches are numbered from here, so that an id tells whether it is ours or the browser's.
const OWN_IDS_FROM = 1e6;

// `standIn` gets a function that calls the original, the object that it was called on, and the arguments.
function standingIn(target, standIn) {
  return new Proxy(target, {
    apply(_, self, args) {
      const original = (...given) => Reflect.apply(target, self, given);
      return standIn(original, self, args);
    },
  });
}

function patchMethod(holder, name, standIn) {
  if (typeof holder?.[name] === "function") holder[name] = standingIn(holder[name], standIn);
}

// `kind` is "get" or "set".
function patchAccessor(holder, name, kind, standIn) {
  const property = holder && Object.getOwnPropertyDescriptor(holder, name);
  if (property?.[kind]) Object.defineProperty(holder, name, { [kind]: standingIn(property[kind], standIn) });
}

// `standIn` gets a function that makes an object of the original class, and the arguments.
function patchClass(name, standIn, traps = {}) {
  const target = globalThis[name];
  if (!target?.prototype) return;
  globalThis[name] = new Proxy(target, {
    construct(_, args, type) {
      const original = (...given) => Reflect.construct(target, given, type);
      return standIn(original, args);
    },
    ...traps,
  });
  target.prototype.constructor = globalThis[name];
}

// The getter and the setter that a property has now, as functions that take the object first.
function accessorOf(type, name) {
  const property = Object.getOwnPropertyDescriptor(type.prototype, name);
  return { get: unbound(property.get), set: unbound(property.set) };
}
