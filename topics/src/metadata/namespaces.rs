use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lakebed_policies::{Effective, Policies, Right};
use lakebed_protocol::NamespaceName;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::offload_off::{as_they_arrive, log_if_new};
use super::{Catalog, Changes, Urgency, keys};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct TenantRecord {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) admin_roles: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NamespaceRecord {
    pub(crate) name: NamespaceName,
    pub(crate) policies: Policies,
}

/// The tenants and namespaces, with their policies.
#[derive(Debug)]
pub struct Namespaces {
    catalog: Arc<Catalog>,
    server_policies: Policies,
    /// Each tenant has the roles that administer it.
    tenants: RwLock<BTreeMap<String, BTreeSet<String>>>,
    policies: RwLock<BTreeMap<NamespaceName, Policies>>,
    changing: tokio::sync::Mutex<()>,
}

impl Namespaces {
    pub(crate) async fn load(catalog: Arc<Catalog>, server_policies: Policies) -> Result<Self> {
        let records = catalog.load::<NamespaceRecord>(keys::NAMESPACES)?;
        let recorded = catalog
            .load::<TenantRecord>(keys::TENANTS)?
            .into_iter()
            .map(|tenant| (tenant.name, tenant.admin_roles));
        let implied =
            records.iter().map(|record| (record.name.tenant().to_owned(), BTreeSet::new()));
        let tenants: BTreeMap<_, _> = implied.chain(recorded).collect();
        let is_first_start = tenants.is_empty();
        let policies =
            RwLock::new(records.into_iter().map(|record| (record.name, record.policies)).collect());
        let namespaces = Self {
            catalog,
            server_policies,
            tenants: tenants.into(),
            policies,
            changing: Default::default(),
        };
        let names = Vec::from_iter(namespaces.policies.read().keys().cloned());
        names.iter().for_each(|name| log_if_new(None, namespaces.offload_off(name)));
        if is_first_start {
            namespaces.save(NamespaceName::public_default(), as_they_arrive()).await?;
        }
        Ok(namespaces)
    }

    pub fn tenants(&self) -> Vec<String> {
        self.tenants.read().keys().cloned().collect()
    }

    pub fn admin_roles(&self, tenant: &str) -> Result<BTreeSet<String>> {
        self.tenants
            .read()
            .get(tenant)
            .cloned()
            .ok_or_else(|| Error::NoSuchTenant(tenant.to_owned()))
    }

    pub async fn create_tenant(&self, name: &str, admin_roles: BTreeSet<String>) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        if self.admin_roles(name).is_ok() {
            return Err(Error::Conflict(format!("the tenant {name} already exists")));
        }
        self.save_tenant(name, admin_roles, Changes::default()).await
    }

    pub async fn set_admin_roles(&self, tenant: &str, admin_roles: BTreeSet<String>) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        self.admin_roles(tenant)?;
        self.save_tenant(tenant, admin_roles, Changes::default()).await
    }

    pub async fn delete_tenant(&self, name: &str) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        self.admin_roles(name)?;
        if !self.of_tenant(name).is_empty() {
            return Err(Error::Conflict(format!("the tenant {name} still has namespaces")));
        }
        self.catalog.write(Changes::default().delete(keys::tenant(name)), Urgency::Now).await?;
        self.tenants.write().remove(name);
        Ok(())
    }

    pub(crate) async fn delete(&self, name: &NamespaceName) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        self.policies(name)?;
        self.catalog.write(Changes::default().delete(keys::namespace(name)), Urgency::Now).await?;
        self.policies.write().remove(name);
        Ok(())
    }

    /// What a namespace has granted a role.
    pub fn rights(&self, name: &NamespaceName, role: &str) -> BTreeSet<Right> {
        self.policies
            .read()
            .get(name)
            .and_then(|own| own.rights.get(role).cloned())
            .unwrap_or_default()
    }

    pub fn of_tenant(&self, tenant: &str) -> Vec<NamespaceName> {
        self.policies.read().keys().filter(|name| name.tenant() == tenant).cloned().collect()
    }

    /// Makes its tenant too, if need be.
    pub async fn create(&self, name: NamespaceName, policies: Policies) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        if self.policies(&name).is_ok() {
            return Err(Error::Conflict(format!("the namespace {name} already exists")));
        }
        self.save(name, policies).await
    }

    /// What a namespace has set itself.
    pub fn policies(&self, name: &NamespaceName) -> Result<Policies> {
        self.policies.read().get(name).cloned().ok_or_else(|| Error::NoSuchNamespace(name.clone()))
    }

    /// The settings in force for a topic that has set `topic` itself.
    pub fn effective(&self, name: &NamespaceName, topic: &Policies) -> Effective {
        Effective::resolve(&[
            topic,
            self.policies.read().get(name).unwrap_or(topic),
            &self.server_policies,
        ])
    }

    pub(crate) async fn change(
        &self,
        name: &NamespaceName,
        change: impl FnOnce(&mut Policies),
    ) -> Result<()> {
        let _one_at_a_time = self.changing.lock().await;
        let mut policies = self.policies(name)?;
        change(&mut policies);
        self.save(name.clone(), policies).await
    }

    async fn save(&self, name: NamespaceName, policies: Policies) -> Result<()> {
        let record = NamespaceRecord { name, policies };
        let tenant = record.name.tenant();
        let changes = Changes::default().put(keys::namespace(&record.name), &record);
        self.save_tenant(tenant, self.admin_roles(tenant).unwrap_or_default(), changes).await?;
        let before = self.policies(&record.name).ok().and_then(|_| self.offload_off(&record.name));
        self.policies.write().insert(record.name.clone(), record.policies);
        log_if_new(before, self.offload_off(&record.name));
        Ok(())
    }

    /// Writes the tenant's record together with other `changes`.
    async fn save_tenant(
        &self,
        name: &str,
        admin_roles: BTreeSet<String>,
        changes: Changes,
    ) -> Result<()> {
        let record = TenantRecord { name: name.to_owned(), admin_roles };
        self.catalog.write(changes.put(keys::tenant(name), &record), Urgency::Now).await?;
        self.tenants.write().insert(record.name, record.admin_roles);
        Ok(())
    }
}
