/* The formats that offload names, and does not read. */
#include "io/file_format.h"

#include <string.h>

typedef struct {
    const char *name, *remedy;
    FormatMarks marks;
} ForeignFormat;

#define PICKLE "a Python pickle", "if you trust it, " IN_PYTHON("pickle.load(open(FILE, \"rb\"))")
#define JOBLIB "a joblib pickle", "if you trust it, " IN_PYTHON("joblib.load(FILE)")
#define PARQUET "a Parquet file", IN_PYTHON("pandas.read_parquet(FILE).to_numpy(float)")
#define SPREADSHEET "a spreadsheet", "save the sheet as CSV"

/* No table starts with these, and raw binary only by a rare chance. */
static const ForeignFormat certain[] = {
    {"a Git LFS pointer",
     "fetch the real file with git lfs pull",
     {NULL, {SIGNATURE("version https://git-lfs")}}},
    {PICKLE,
     {NULL,
      {SIGNATURE("\x80\4\x95"), SIGNATURE("\x80\5\x95"), SIGNATURE("cnumpy.core."),
       SIGNATURE("cnumpy._core."), SIGNATURE("ccopy_reg\n")}}},
    {PICKLE, {NULL, {SIGNATURE("(dp0\n"), SIGNATURE("(lp0\n")}}},
    {PARQUET, {NULL, {SIGNATURE("PAR1\x15")}}},
    {SPREADSHEET, {NULL, {SIGNATURE("\xD0\xCF\x11\xE0")}}},
    {"compressed with bzip2", "unpack it with bunzip2", {NULL, {SIGNATURE("BZh91AY")}}},
    {"compressed with xz", "unpack it with unxz", {NULL, {SIGNATURE("\3757zXZ")}}},
    {"compressed with Zstandard", "unpack it with unzstd", {NULL, {SIGNATURE("\x28\xB5\x2F\xFD")}}},
    {"a web page, as a failed download leaves",
     "fetch the file again",
     {NULL, {SIGNATURE("<!DOCTYPE")}}},
};

static const ForeignFormat likely[] = {
    {"a FITS file",
     IN_PYTHON("astropy.io.fits.getdata(FILE)"),
     {".fits .fit .fts", {SIGNATURE("SIMPLE  =")}}},
    {"a PyTorch file of the old format",
     "if you trust it, " IN_PYTHON("torch.load(FILE, weights_only=False).numpy(force=True)"),
     {NULL, {SIGNATURE("\x80\2\x8a\nl\xfc\x9c")}}},
    {JOBLIB, {.extensions = ".joblib"}},
    {PICKLE, {NULL, {SIGNATURE("}q\0"), SIGNATURE("]q\0")}}},
    {PICKLE,
     {".pkl .pickle",
      {SIGNATURE("\x80\2c"), SIGNATURE("\x80\2}q"), SIGNATURE("\x80\2]q"), SIGNATURE("\x80\3c"),
       SIGNATURE("\x80\3}q"), SIGNATURE("\x80\3]q")}}},
    {PARQUET, {".parquet", {SIGNATURE("PAR1")}}},
    {"an Arrow (Feather) file",
     IN_PYTHON("pandas.read_feather(FILE).to_numpy(float)"),
     {".feather", {SIGNATURE("ARROW1\0\0"), SIGNATURE("FEA1")}}},
    {"an Arrow stream",
     IN_PYTHON("pyarrow.ipc.open_stream(FILE).read_pandas().to_numpy(float)"),
     {.extensions = ".arrow .arrows"}},
    {"a NetCDF-3 file",
     "convert it to NetCDF-4 with nccopy -k nc4 FILE new.nc, or in Python with "
     "xarray.open_dataset(FILE).to_netcdf(\"new.nc\")",
     {NULL, {SIGNATURE("CDF\1"), SIGNATURE("CDF\2"), SIGNATURE("CDF\5")}}},
    {"an HDF4 file",
     IN_PYTHON("pyhdf.SD.SD(FILE).select(NAME).get()"),
     {".h4 .hdf4", {SIGNATURE("\x0e\3\x13\1")}}},
    {"a PNG image", IN_PYTHON("PIL.Image.open(FILE)"), {".png", {SIGNATURE("\x89PNG")}}},
    {"a JPEG image",
     IN_PYTHON("PIL.Image.open(FILE)"),
     {".jpg .jpeg", {SIGNATURE("\xff\xd8\xff")}}},
    {"a DICOM file",
     IN_PYTHON("pydicom.dcmread(FILE).pixel_array"),
     {".dcm", {SIGNATURE_AT(128, "DICM")}}},
    {"a NIfTI file",
     IN_PYTHON("nibabel.load(FILE).get_fdata()"),
     {".nii", {SIGNATURE_AT(344, "n+1\0"), SIGNATURE_AT(344, "ni1\0"), SIGNATURE_AT(4, "n+2\0")}}},
    {"an MRC file", IN_PYTHON("mrcfile.read(FILE)"), {".mrc .mrcs", {SIGNATURE_AT(208, "MAP ")}}},
};

static Status refuse(const char *path, const ForeignFormat *format)
{
    return FAIL(STATUS_INVALID, "%s is %s; %s", path, format->name, format->remedy);
}

Status refuse_foreign_format(const char *path, const FileStart *start, bool is_unreadable)
{
    static const char joblib[] = "joblib.numpy_pickle"; /* which pickle.load cannot read */
    if (start->length && start->bytes[0] == '\x80' &&
        memmem(start->bytes, start->length, joblib, strlen(joblib)))
        return refuse(path, &(ForeignFormat){JOBLIB, {0}});
    for (size_t i = 0; i < COUNT_OF(certain); i++) {
        if (has_signature(start, &certain[i].marks))
            return refuse(path, &certain[i]);
    }
    for (size_t i = 0; is_unreadable && i < COUNT_OF(likely); i++) {
        if (has_signature(start, &likely[i].marks))
            return refuse(path, &likely[i]);
    }
    for (size_t i = 0; is_unreadable && i < COUNT_OF(likely); i++) {
        if (has_extension(path, strlen(path), likely[i].marks.extensions))
            return refuse(path, &likely[i]);
    }
    return STATUS_OK;
}
