//! The component's exports: they hold the configured plugin, and pass the host's calls to it.

use std::cell::RefCell;

use serde::de::DeserializeOwned;

use super::bindings::base::rewire::plugin::types;
use crate::plugin::{self, Check};
use crate::{Event, Mapper, Object, Predicate, Reconciler, reconciler};

const UNCONFIGURED: &str = "the plugin was called before it was configured";

/// Logs each panic, because the trap that follows carries no message.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| crate::error!("{panic}")));
}

/// The plugin of this instance, once it is configured.
pub struct Instance<T>(RefCell<Option<T>>);

impl<T: DeserializeOwned> Instance<T> {
    /// An instance that refuses every event.
    pub const fn unconfigured() -> Self {
        Self(RefCell::new(None))
    }

    /// The contract's `setup.configure`.
    pub fn configure(&self, settings: &[u8], checks: &[Check<T>]) -> Result<(), String> {
        report_panics();
        self.0.replace(Some(plugin::configure(settings, checks).map_err(|error| error.to_string())?));
        Ok(())
    }

    /// The contract's `predicate.filter`.
    pub fn filter(&self, event: &types::Event) -> Result<bool, String>
    where
        T: Predicate,
    {
        self.0.borrow().as_ref().ok_or(UNCONFIGURED)?.filter(&Event::new(event)).map_err(|error| error.to_string())
    }

    /// The contract's `mapper.requests`.
    pub fn requests(&self, event: &types::Event) -> Result<Vec<types::Request>, String>
    where
        T: Mapper,
    {
        let requests = self.0.borrow().as_ref().ok_or(UNCONFIGURED)?.requests(&Event::new(event));
        let lower = |request: crate::Request| types::Request {
            after: request.after_millis(),
            namespace: request.namespace,
            name: request.name,
            priority: request.priority,
        };
        Ok(requests.map_err(|error| error.to_string())?.into_iter().map(lower).collect())
    }

    /// The contract's `reconciler.reconcile`.
    pub fn reconcile(&self, parent: types::Object, now: u64) -> Result<Vec<u8>, String>
    where
        T: Reconciler,
    {
        let answer = reconciler::answer(self.0.borrow().as_ref().ok_or(UNCONFIGURED)?, &Object::new(parent), now);
        let answer = answer.unwrap_or_else(|failure| {
            format!(r#"{{"error":{},"terminal":{}}}"#, crate::Value::from(failure.to_string()), failure.is_terminal())
        });
        Ok(answer.into_bytes())
    }
}

// The items that this declares are visible to `$plugin`, so their names must not be ones that a user would pick.
#[doc(hidden)]
#[macro_export]
macro_rules! __component {
    (for $plugin:ty; $($role:ident: $check:expr),+) => {
        const _: () = {
            use $crate::__private::bindings as __bindings;
            use __bindings::base::rewire::plugin::types as __types;

            struct __Component;

            ::std::thread_local! {
                static __INSTANCE: $crate::__private::Instance<$plugin> =
                    const { $crate::__private::Instance::unconfigured() };
            }

            impl __bindings::base::exports::rewire::plugin::setup::Guest for __Component {
                fn configure(settings: ::std::vec::Vec<u8>) -> ::std::result::Result<(), ::std::string::String> {
                    __INSTANCE.with(|it| it.configure(&settings, &[$($check),+]))
                }
            }

            impl __bindings::description::exports::rewire::plugin::description::Guest for __Component {
                fn describe(settings: ::std::option::Option<::std::vec::Vec<u8>>) -> ::std::vec::Vec<u8> {
                    #[allow(unused_imports)]
                    use $crate::__private::Undescribed as _;
                    $crate::__private::report_panics();
                    <$crate::__private::Probe<$plugin>>::describe(settings.as_deref()).into_bytes()
                }
            }

            __bindings::base::export!(__Component with_types_in __bindings::base);
            __bindings::description::export!(__Component with_types_in __bindings::description);
            $(
                $crate::__component!(@$role);
                __bindings::$role::export!(__Component with_types_in __bindings::$role);
            )+
        };
    };
    (@predicate) => {
        impl __bindings::predicate::exports::rewire::plugin::predicate::Guest for __Component {
            fn filter(event: &__types::Event) -> ::std::result::Result<bool, ::std::string::String> {
                __INSTANCE.with(|it| it.filter(event))
            }
        }
    };
    (@mapper) => {
        impl __bindings::mapper::exports::rewire::plugin::mapper::Guest for __Component {
            fn requests(
                event: &__types::Event,
            ) -> ::std::result::Result<::std::vec::Vec<__types::Request>, ::std::string::String> {
                __INSTANCE.with(|it| it.requests(event))
            }
        }
    };
    (@reconciler) => {
        impl __bindings::reconciler::exports::rewire::plugin::reconciler::Guest for __Component {
            fn reconcile(
                parent: __types::Object,
                now: u64,
            ) -> ::std::result::Result<::std::vec::Vec<u8>, ::std::string::String> {
                __INSTANCE.with(|it| it.reconcile(parent, now))
            }
        }
    };
}
