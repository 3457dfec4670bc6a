//! A folder in `<lake>/_lakebed/` of versioned objects that never change.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use lakebed_platform::Timestamp;
use object_store::path::Path;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Lake, Result, paths, versioned};

const CONCURRENT_READS: usize = 16;

/// A handle on one such folder. The name of an object in it is a path whose parts have been
/// escaped.
#[derive(Clone, Debug)]
pub struct WriteOnceFolder {
    lake: Lake,
    root: Path,
    newest_format: u32,
}

/// The name that [`WriteOnceFolder`] was released under.
#[doc(hidden)]
pub type Shelf = WriteOnceFolder;

impl Lake {
    /// The folder for what the processes that are attached to a cluster share.
    pub fn attached_folder(&self) -> WriteOnceFolder {
        WriteOnceFolder::new(self, "_lakebed/attached")
    }

    /// The folder for the copies of compacted ledgers.
    pub fn compacted_folder(&self) -> WriteOnceFolder {
        WriteOnceFolder::new(self, "_lakebed/compacted")
    }

    /// The name that [`Self::attached_folder`] was released under.
    #[doc(hidden)]
    pub fn attached_shelf(&self) -> WriteOnceFolder {
        self.attached_folder()
    }

    /// The name that [`Self::compacted_folder`] was released under.
    #[doc(hidden)]
    pub fn compacted_shelf(&self) -> WriteOnceFolder {
        self.compacted_folder()
    }

    /// Whether processes that are attached to a cluster have used this lake.
    pub async fn is_attached(&self) -> Result<bool> {
        Ok(!self.list(&self.attached_folder().root).await?.is_empty())
    }
}

impl WriteOnceFolder {
    fn new(lake: &Lake, root: &str) -> Self {
        Self { lake: lake.clone(), root: Path::from(root), newest_format: versioned::FORMAT }
    }

    /// The same folder, for a caller that knows later formats of its objects too.
    pub fn reading_formats_up_to(self, newest_format: u32) -> Self {
        Self { newest_format, ..self }
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let decode = |bytes: Bytes| versioned::decode_up_to(self.newest_format, name, &bytes);
        self.get_bytes(name).await?.map(decode).transpose()
    }

    pub async fn get_bytes(&self, name: &str) -> Result<Option<Bytes>> {
        self.lake.get_if_present(&self.path(name)).await
    }

    /// Stores an object, unless the name has one. Returns false if that one has other content.
    pub async fn create(&self, name: &str, content: &impl Serialize) -> Result<bool> {
        self.create_bytes(name, versioned::encode(content)).await
    }

    /// Does what [`Self::create`] does, for content that carries a format version of its own.
    pub async fn create_bytes(&self, name: &str, content: Bytes) -> Result<bool> {
        Ok(self.lake.get_or_create(&self.path(name), content.clone()).await? == content)
    }

    /// Puts other content in an object's place. Only forgetting may, since processes cache these objects.
    pub async fn overwrite(&self, name: &str, content: Bytes) -> Result<()> {
        self.lake.put(&self.path(name), content).await
    }

    /// Deletes what writes to `folder` have left that a crash has broken off before `bound`.
    pub async fn delete_unfinished_in(&self, folder: &str, bound: Timestamp) -> Result<()> {
        self.lake.delete_unfinished(&self.path(folder), bound).await
    }

    /// The file names of the JSON objects in `folder`.
    pub async fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self
            .paths_in(folder)
            .await?
            .iter()
            .filter_map(Path::filename)
            .map(str::to_owned)
            .collect())
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.lake.delete(&self.path(name)).await
    }

    /// Deletes the objects under `folder` whose file names are `unwanted`.
    pub async fn delete_in(&self, folder: &str, unwanted: impl Fn(&str) -> bool) -> Result<()> {
        let paths =
            self.lake.list(&self.path(folder)).await?.into_iter().map(|object| object.location);
        self.lake
            .delete_all(paths.filter(|path| path.filename().is_some_and(&unwanted)).collect())
            .await
    }

    pub async fn all<T: DeserializeOwned + Send>(&self, folder: &str) -> Result<Vec<T>> {
        let reads = stream::iter(self.paths_in(folder).await?).map(|path| self.read(path));
        reads.buffered(CONCURRENT_READS).boxed().try_collect().await
    }

    /// Does what [`Self::all`] does, and makes durable what it has found. On a disk, a writer that died
    /// before its sync leaves objects that are visible and not yet safe.
    pub async fn all_durably<T: DeserializeOwned + Send>(&self, folder: &str) -> Result<Vec<T>> {
        let all = self.all(folder).await?;
        if !all.is_empty() {
            self.lake.sync_folder(&self.path(folder)).await?;
        }
        Ok(all)
    }

    /// The names of the folders directly in `folder`.
    pub async fn folders_in(&self, folder: &str) -> Result<Vec<String>> {
        let folders = self.lake.folders_in(&self.path(folder)).await?;
        Ok(folders.iter().filter_map(Path::filename).map(str::to_owned).collect())
    }

    /// Reads the object in `folder` whose name sorts last.
    pub async fn last<T: DeserializeOwned>(&self, folder: &str) -> Result<Option<T>> {
        match self.paths_in(folder).await?.into_iter().max() {
            Some(path) => self.read(path).await.map(Some),
            None => Ok(None),
        }
    }

    fn path(&self, name: &str) -> Path {
        paths::join(&self.root, name)
    }

    async fn paths_in(&self, folder: &str) -> Result<Vec<Path>> {
        let paths =
            self.lake.list(&self.path(folder)).await?.into_iter().map(|object| object.location);
        Ok(paths.filter(|path| path.extension() == Some("json")).collect())
    }

    async fn read<T: DeserializeOwned>(&self, path: Path) -> Result<T> {
        versioned::decode_up_to(self.newest_format, path.as_ref(), &self.lake.get(&path).await?)
    }
}
