// Asks for the admin token.

import { access, signIn } from './api.js';
import { h } from './dom.js';

/** @param {() => void} onTry */
export function signInForm(onTry) {
  const onsubmit = (event) => {
    event.preventDefault();
    const { token } = event.target.elements;
    signIn(token.value.trim());
    token.value = '';
    token.focus();
    onTry();
  };
  const hint = access.isUnsendable ? ' It holds a character that no token has, such as a curly quote.' : '';
  return h('form.card', { id: 'sign-in', onsubmit },
    h('p', 'This host asks for its admin token.'),
    h('div.fields',
      h('input', { id: 'token', type: 'password', autocomplete: 'off', required: true, autofocus: true, 'aria-label': 'Admin token' }),
      h('button', 'Sign in')),
    h('p.bad', { role: 'alert' }, access.state === 'refused' && `That token was refused.${hint} Try again.`));
}
