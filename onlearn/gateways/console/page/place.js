// The part of the address after "#": the model, the tab, and the filters that a reload should keep.

const written = (fields) => `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null && value !== ""))}`;

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const address = (model, tab, filters) => written({ model, tab, ...filters });

// Changes some fields of the address without leaving the view. Null removes one.
export const remember = (fields) => history.replaceState(null, "", written({ ...place(), ...fields }));
